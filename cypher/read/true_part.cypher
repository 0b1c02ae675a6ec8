// The part that a correction names: its cable, or a cable's ends, and a way to it from the job.
MATCH (part:Part {cluster: $cluster, name: $part})
OPTIONAL MATCH (job:Job {cluster: $cluster, name: $job})
WITH part, job, CASE WHEN job.end <= $at THEN job.end - 0.001 ELSE $at END AS at
RETURN
  head(COLLECT {
    MATCH (part)-[plug:PLUGGED_INTO]->(link) WHERE plug.until IS NULL OR plug.until > at
    RETURN link.name ORDER BY plug.from
  }) AS cable,
  COLLECT { MATCH (part)<-[:PLUGGED_INTO]-(end) RETURN DISTINCT end.name } AS ends,
  head(COLLECT {
    WITH part, job, at WHERE job <> part
    // Not through a host or a second job, which are shortcuts that no traffic takes.
    MATCH way = shortestPath(
      (job)-[:HAS_RANK|RUNS_ON|PLACED_ON|USES_NIC|PLUGGED_INTO|CONTAINS|MEMBER_OF|MOUNTS*..14]-(part))
    WHERE none(stop IN nodes(way) WHERE stop:Job AND stop <> job
                 OR stop:Host AND (part:Nic OR part:Link OR part:Port OR part:Switch))
      AND all(step IN relationships(way)
              WHERE coalesce(step.from, 0) <= at AND (step.until IS NULL OR step.until > at))
    RETURN [stop IN nodes(way) | stop.name]
  }) AS path
