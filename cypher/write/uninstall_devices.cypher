// These devices have turned up in a new place, so they have left the old one.
UNWIND $rows AS name
MATCH (:Device {cluster: $cluster, name: name})-[r:INSTALLED_IN]->()
WHERE r.until IS NULL
SET r.until = $now
