// The attempts of some jobs, oldest first.
UNWIND $jobs AS name
MATCH (:Job {cluster: $cluster, name: name})-[:HAS_ATTEMPT]->(a)
RETURN a.job AS job, a.from AS start, a.status AS status, a.until AS end, a.number AS number,
  coalesce(a.scheduler, '') AS scheduler, coalesce(a.source, '') AS source, a.gpus AS gpus,
  a.hosts AS hosts, a.evidence AS evidence, a.layout AS layout
ORDER BY start
