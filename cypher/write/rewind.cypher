// Brings back to now each of our own times that lies ahead, and gives the accounts that do.
// A scheduler's starts and people's maintenance windows are not our times.
CALL () {
  CALL () {
    MATCH (n:Finding {cluster: $cluster}) WHERE n.name IS NOT NULL RETURN n, ['from', 'until'] AS keys
    UNION ALL
    MATCH (n:Event {cluster: $cluster}) WHERE n.name IS NOT NULL RETURN n, ['arrived'] AS keys
    UNION ALL
    MATCH (n:Attempt {cluster: $cluster}) WHERE n.name IS NOT NULL RETURN n, ['until'] AS keys
    UNION ALL
    MATCH (n:Incident {cluster: $cluster}) WHERE n.name IS NOT NULL
    UNWIND [(n)-[harm:HARMS]->() | harm] + n AS each
    RETURN each AS n, ['from', 'until', 'opened', 'last_seen'] AS keys
    UNION ALL
    MATCH (n:Fleet {cluster: $cluster}) WHERE n.name STARTS WITH 'mark/' OR n.name STARTS WITH 'setup/'
    RETURN n, ['from', 'since', 'last', 'until'] AS keys
    UNION ALL
    MATCH (n:Part {cluster: $cluster}) WHERE n.name IS NOT NULL
    RETURN n, ['end', 'until', 'unheard_since', 'missing_since', 'heard_at', 'fitness_since'] AS keys
    UNION ALL
    MATCH (part:Part {cluster: $cluster}) WHERE part.name IS NOT NULL
    UNWIND [(part)-[r]->() | r] + [(part)<-[r:INSTALLED_IN]-() | r] AS n
    RETURN n, ['from', 'until'] AS keys
  }
  UNWIND [key IN keys WHERE n[key] > $now] AS key
  SET n[key] = $now
}
MATCH (account:Fleet {cluster: $cluster})
WHERE account.name STARTS WITH 'account/' AND account.until > $resumes
RETURN account.name AS name, account.state AS state
