// The jobs that run or were harmed, against their usual pace, the worst first.
WITH '' AS cluster  // a cluster's name, or '' for all
MATCH (c:Cluster) WHERE cluster IN ['', c.name]
MATCH (job:Job {cluster: c.name}) WHERE job.name IS NOT NULL
WITH c, job, coalesce(job.state IN ['slow', 'hung', 'failed', 'corrupt'], false) AS harmed
WHERE harmed OR job.status = 'running'
RETURN c.name AS cluster, job.id AS job, job.gpus AS gpus, coalesce(job.state, 'unknown') AS state,
       job.slowdown AS slowdown, job.step_time_s AS step_time_s,
       COLLECT { MATCH (job)<-[:HARMS]-(incident {status: 'open'}) RETURN incident.root } AS causes
ORDER BY harmed DESC, gpus DESC LIMIT 1000
