// As `Fleet` nodes, orders that have ended expire with the ledger.
UNWIND $rows AS row
MERGE (given:Fleet {cluster: $cluster, name: row.name})
SET given:Order, given += row
