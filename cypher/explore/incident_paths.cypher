// Draws each open incident: its cause, the jobs that it harms, and a way from each job to the cause.
WITH '' AS cluster  // a cluster's name, or '' for all
MATCH (c:Cluster) WHERE cluster IN ['', c.name]
MATCH (incident:Incident {cluster: c.name, status: 'open'})
USING INDEX incident:Incident(cluster, name)
WHERE incident.name IS NOT NULL
MATCH cause = (incident)-[:CAUSED_BY]->(root), harm = (incident)-[:HARMS]->(job:Job)
CALL (c, root, job) {
  WITH c, root, job, coalesce(job.end - 0.001, c.at) AS at WHERE root <> job
  // Not through a host or a second job, which are shortcuts that no traffic takes.
  MATCH way = shortestPath(
    (job)-[:HAS_RANK|RUNS_ON|PLACED_ON|USES_NIC|PLUGGED_INTO|CONTAINS|MEMBER_OF|MOUNTS*..24]-(root))
  WHERE none(stop IN nodes(way) WHERE stop:Job AND stop <> job
                                   OR stop:Host AND (root:Nic OR root:Link OR root:Port OR root:Switch))
    AND all(step IN relationships(way)
            WHERE coalesce(step.from, 0) <= at AND (step.until IS NULL OR step.until > at))
  RETURN collect(way) AS ways
}
RETURN cause, harm, ways LIMIT 50
