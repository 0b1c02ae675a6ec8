// Deletes one batch of the relationships that were closed before a time.
MATCH (p:Part {cluster: $cluster}) WHERE p.name IS NOT NULL
CALL (p) {
  MATCH (p)-[r:PLUGGED_INTO|USES_NIC|MEMBER_OF|RUNS_ON|PLACED_ON|SENDS_TO|CONTAINS]->() RETURN r
  UNION ALL
  MATCH (p)<-[r:INSTALLED_IN]-() RETURN r
}
WITH r WHERE r.until < $before
WITH r LIMIT $limit
DELETE r
RETURN count(*) AS deleted
