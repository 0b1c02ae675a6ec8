// The jobs that have not ended, of those whose names begin with $prefix.
MATCH (job:Job {cluster: $cluster})
WHERE job.name STARTS WITH $prefix
  AND job.end IS NULL AND coalesce(job.status, 'running') = 'running'
RETURN job.id AS id, job.gpus AS gpus
