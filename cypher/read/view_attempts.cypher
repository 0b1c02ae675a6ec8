// The attempts of each job, oldest first.
UNWIND $keys AS key
MATCH (:Job {cluster: $cluster, name: 'job/' + key})-[:HAS_ATTEMPT]->(attempt)
RETURN key, attempt.number AS number, attempt.status AS status, nullIf(attempt.from, 0) AS start,
  attempt.until AS end, coalesce(attempt.gpus, 0) AS gpus, coalesce(attempt.hosts, []) AS hosts
ORDER BY attempt.from
