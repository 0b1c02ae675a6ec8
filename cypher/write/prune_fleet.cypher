// Deletes one batch of the ledger, and of hosts' former setups, from before a time. Imported faults stay.
MATCH (n:Fleet {cluster: $cluster}) WHERE n.name IS NOT NULL AND n.until < $before
WITH n LIMIT $limit
DETACH DELETE n
RETURN count(*) AS deleted
