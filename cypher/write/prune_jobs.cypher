// Deletes one batch of the jobs that ended, or were last heard of, before a time, with their ranks
// and communicators. A job stays while an incident refers to it.
MATCH (j:Job {cluster: $cluster})
WHERE j.name IS NOT NULL AND coalesce(j.end, j.unheard_since) < $before
  AND NOT (j)<-[:HARMS]-(:Incident)
  AND NOT (j.status IN ['running', 'suspended'] AND j.scheduler IS NOT NULL)
  AND NOT (j.status = 'pending' AND j.unheard_since IS NULL)
CALL (j) {
  MATCH (j)-[:HAS_RANK|HAS_ATTEMPT]->(n) RETURN n
  UNION ALL
  MATCH (n:Communicator {cluster: $cluster})
  WHERE n.name STARTS WITH 'communicator/' + j.id + '/' AND n.job = j.id RETURN n
  UNION ALL
  RETURN j AS n
}
WITH n LIMIT $limit
DETACH DELETE n
RETURN count(*) AS deleted
