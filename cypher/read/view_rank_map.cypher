// All of a job's ranks as parallel lists, placed as at $at or, if that is null, as in its newest
// attempt. A score of -1 is unknown.
MATCH (job:Job {cluster: $cluster, name: 'job/' + $job})
WITH job, coalesce($at, job.end - 0.001, Infinity) AS moment
CALL (job, moment) {
  MATCH (job)-[:HAS_RANK]->(rank)
  OPTIONAL MATCH (rank)-[on:RUNS_ON|PLACED_ON]->(place)
  WHERE on.from <= moment AND (on.until IS NULL OR on.until > moment)
  WITH rank, head(collect(place)) AS place ORDER BY rank.rank
  RETURN collect(rank.rank) AS ranks, collect(coalesce(place.name, '')) AS places,
    collect(coalesce(rank.stage, -1)) AS stages,
    collect(CASE WHEN place.anomaly_score > rank.anomaly_score THEN place.anomaly_score
                 ELSE coalesce(rank.anomaly_score, place.anomaly_score, -1.0) END) AS scores
}
RETURN job.end AS end, ranks, places, stages, scores
