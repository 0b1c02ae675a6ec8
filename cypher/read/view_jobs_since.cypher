// The jobs that had not ended by a time. A null time keeps all.
MATCH (job:Job {cluster: $cluster}) WHERE job.name IS NOT NULL
  AND ($since IS NULL OR job.end IS NULL OR job.end > $since)
RETURN properties(job) AS job
