// The attempt of each job that matters at a moment, with its ranks as parallel lists.
// A requeued job is judged on its failed attempt until the next one has had time to start.
// `known` has, by job, the start of an attempt whose ranks the caller has already.
MATCH (job:Job {cluster: $cluster}) WHERE job.name IS NOT NULL
  AND (job.end IS NULL OR job.end >= $since)
  // A job that no scheduler lists is over once its logs and records have fallen silent.
  AND (job.scheduler IS NOT NULL OR coalesce(job.unheard_since, $at) >= $since)
MATCH (job)-[:HAS_ATTEMPT]->(attempt:Attempt)
WHERE coalesce(attempt.from, 0) <= $at AND coalesce(attempt.until, $at) >= $since
  AND attempt.status <> 'pending'
WITH job, attempt ORDER BY attempt.from DESC
WITH job, collect(attempt) AS attempts
WITH job, CASE WHEN size(attempts) > 1 AND attempts[0].from > $at - $start_up
               THEN attempts[1] ELSE attempts[0] END AS attempt
WITH job, attempt, attempt.until IS NOT NULL AND attempt.until <= $at AS ended
WITH job, attempt, ended, CASE WHEN ended THEN attempt.until - 0.001 ELSE $at END AS moment,
     coalesce($known[job.id] = attempt.from, false) AS known
CALL (job, moment, known) {
  UNWIND CASE WHEN known THEN [] ELSE [1] END AS wanted
  MATCH (job)-[:HAS_RANK]->(rank:Rank)
  OPTIONAL MATCH (rank)-[on:RUNS_ON|PLACED_ON]->(place)
  WHERE on.from <= moment AND (on.until IS NULL OR on.until > moment)
  WITH rank, head(collect(place)) AS place
  // A rank of another attempt has been placed, but not at this moment.
  WHERE place IS NOT NULL OR NOT EXISTS { (rank)-[:RUNS_ON|PLACED_ON]->() }
  // Peers are sampled by position, so the order must not be that of the store.
  WITH rank, place ORDER BY rank.rank
  RETURN collect(rank.rank) AS ranks,
         collect(coalesce(place.name, '')) AS places,
         collect(coalesce(place.model, '')) AS models,
         collect(coalesce(rank.stage, -1)) AS stages,
         collect(CASE WHEN rank.transport = 'tcp' THEN rank.rank END) AS tcp_ranks,
         collect(CASE WHEN rank.gpudirect = false THEN rank.rank END) AS no_gpudirect_ranks,
         count(CASE WHEN rank.gpudirect THEN 1 END) AS gpudirect_ranks
}
RETURN job.id AS id, CASE WHEN ended OR attempt.until IS NULL THEN attempt.status ELSE 'running' END AS status,
       attempt.from AS start, CASE WHEN ended THEN attempt.until END AS end, moment, known,
       ranks, places, models, stages, tcp_ranks, no_gpudirect_ranks, gpudirect_ranks
