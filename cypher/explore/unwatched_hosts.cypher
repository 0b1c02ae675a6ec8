// Hosts with GPUs that have no score. They are unknown, not healthy: their telemetry is absent or stale.
WITH '' AS cluster  // a cluster's name, or '' for all
MATCH (c:Cluster) WHERE cluster IN ['', c.name]
MATCH (gpu:Gpu {cluster: c.name})
USING INDEX gpu:Gpu(cluster, name)
WHERE gpu.name IS NOT NULL AND gpu.anomaly_score IS NULL
OPTIONAL MATCH (gpu)<-[on:RUNS_ON]-(rank) WHERE on.until IS NULL
RETURN c.name AS cluster, 'host/' + gpu.host AS host, count(DISTINCT gpu) AS unwatched_gpus,
       collect(DISTINCT rank.job) AS jobs
ORDER BY size(jobs) DESC, cluster, host LIMIT 1000
