// What divides a period for one part: when it was plugged, grouped or filled anew, and the attempts that
// ran, oldest first. With $host, only the attempts that had that host.
MATCH (part:Part {cluster: $cluster, name: $part})
RETURN COLLECT {
    MATCH (part)-[:CONTAINS]->{0,1}()-[edge:PLUGGED_INTO|MEMBER_OF|CONTAINS]-()
    WHERE ($host IS NULL OR part:Nic) AND (part:Rack OR NOT edge:CONTAINS)
    UNWIND [edge.from, edge.until] AS time
    WITH time WHERE $since < time < $until
    RETURN DISTINCT time ORDER BY time
  } AS changes,
  COLLECT {
    MATCH (attempt:Attempt {cluster: $cluster})
    WHERE attempt.name IS NOT NULL AND attempt.status <> 'pending'
      AND coalesce(attempt.from, 0) < $until AND coalesce(attempt.until, $until) > $since
      AND ($host IS NULL OR $host IN attempt.hosts) AND ($job IS NULL OR attempt.job = $job)
    RETURN [attempt.job, attempt.number, coalesce(attempt.from, 0), attempt.until]
    ORDER BY attempt.from
  } AS attempts
