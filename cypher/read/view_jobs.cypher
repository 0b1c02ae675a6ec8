// One page of jobs by one number, the highest first; a job that lacks it counts as 0.
// A null filter keeps all.
MATCH (job:Job {cluster: $cluster}) WHERE job.name IS NOT NULL
  AND ($state IS NULL OR coalesce(job.state, 'unknown') = $state)
  AND ($status IS NULL OR job.status = $status)
  AND ($user IS NULL OR job.user = $user)
  AND coalesce(job.gpus, 0) >= $min_gpus
  AND ($at IS NULL OR EXISTS {
    (job)-[:HAS_ATTEMPT]->(attempt) WHERE attempt.status <> 'pending'
      AND coalesce(attempt.from, 0) <= $at AND (attempt.until IS NULL OR attempt.until > $at)
  })
WITH job, coalesce(job[$order], 0) AS key ORDER BY key DESC, job.id
WITH count(job) AS total,
  collect(CASE WHEN $after IS NULL OR key < $after[0] OR (key = $after[0] AND job.id > $after[1])
               THEN job END) AS rest
RETURN total, [job IN rest[..$limit] | properties(job)] AS page
