// Drops the hours that a clock skipped, and has the books go on from the first of them.
CALL () {
  MATCH (entry:Fleet {cluster: $cluster})
  WHERE entry.name STARTS WITH 'entry/' AND $resumes <= entry.hour <= $jumped_to
  DELETE entry
}
CALL () {
  UNWIND $accounts AS row
  MATCH (account:Fleet {cluster: $cluster, name: row.name})
  SET account.state = row.state, account.until = $resumes, account.carried = '[]', account.unfinished = []
}
MATCH (books:Fleet {cluster: $cluster, name: 'books'}) WHERE books.at > $resumes
SET books.at = $resumes
