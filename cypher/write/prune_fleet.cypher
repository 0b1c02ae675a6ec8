// Deletes one batch of what had ended by a time: the ledger, hosts' former setups, cleared marks and orders.
// Imported faults stay.
MATCH (n:Fleet {cluster: $cluster}) WHERE n.name IS NOT NULL AND n.until < $before
WITH n LIMIT $limit
DETACH DELETE n
RETURN count(*) AS deleted
