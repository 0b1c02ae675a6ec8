// One end of each of these cables is now plugged in elsewhere.
UNWIND $rows AS name
MATCH (link:Link {cluster: $cluster, name: name})<-[r:PLUGGED_INTO]-()
WHERE r.until IS NULL
SET r.until = $now, link.until = $now, link.missing_since = null
