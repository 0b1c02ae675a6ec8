// Each host with its GPUs, and whether a job is on it now.
CALL () {
  MATCH (attempt:Attempt {cluster: $cluster})
  WHERE attempt.name IS NOT NULL AND attempt.until IS NULL AND attempt.status = 'running'
  UNWIND attempt.hosts AS name
  RETURN collect(DISTINCT name) AS busy
}
MATCH (host:Host {cluster: $cluster}) WHERE host.name IS NOT NULL AND host.retired_at IS NULL
RETURN host.caption AS name, COUNT { (host)-[:CONTAINS]->(:Gpu) } AS gpus,
       head([(host)-[:CONTAINS]->(gpu:Gpu) | gpu.model]) AS model,
       coalesce(host.fitness, 'unknown') AS fitness, host.caption IN busy OR host.name IN busy AS busy
ORDER BY name
