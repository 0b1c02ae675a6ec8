// One page of each job's ranks, placed as at $at or, if that is null, as they last were.
UNWIND $keys AS key
MATCH (job:Job {cluster: $cluster, name: 'job/' + key})
RETURN key, COUNT { (job)-[:HAS_RANK]->() } AS total, COLLECT {
  MATCH (job)-[:HAS_RANK]->(rank) WHERE $after IS NULL OR rank.rank > $after[0]
  WITH rank ORDER BY rank.rank LIMIT $limit
  WITH rank, head(COLLECT {
    MATCH (rank)-[on:RUNS_ON|PLACED_ON]->(place)
    WHERE $at IS NULL OR (on.from <= $at AND (on.until IS NULL OR on.until > $at))
    RETURN place ORDER BY on.from DESC
  }) AS place
  WITH rank, place, CASE WHEN place:Gpu THEN place END AS gpu
  RETURN rank {.name, .job, .rank, .stage, .transport, inferred: coalesce(rank.inferred, false),
    gpu: gpu.name, host: coalesce('host/' + gpu.host, place.name),
    anomaly_score: CASE WHEN gpu.anomaly_score > rank.anomaly_score THEN gpu.anomaly_score
                        ELSE coalesce(rank.anomaly_score, gpu.anomaly_score) END}
} AS page
