// Writes each job's account with its entries, and drops those that a revised verdict has emptied.
MERGE (books:Fleet {cluster: $cluster, name: 'books'})
SET books += $books
WITH books
UNWIND $updates AS row
MERGE (account:Fleet {cluster: $cluster, name: row.account.name})
SET account:Account, account += row.account
WITH row
CALL (row) {
  UNWIND row.entries AS sums
  MERGE (entry:Fleet {cluster: $cluster, name: sums.name})
  SET entry:LedgerEntry, entry += sums
}
CALL (row) {
  UNWIND row.stale AS name
  MATCH (entry:Fleet {cluster: $cluster, name: name})
  DELETE entry
}
