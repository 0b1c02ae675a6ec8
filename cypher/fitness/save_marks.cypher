// As `Fleet` nodes, cleared marks expire with the ledger.
UNWIND $rows AS row
MERGE (mark:Fleet {cluster: $cluster, name: row.name})
SET mark:Mark, mark += row
