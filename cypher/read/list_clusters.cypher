// Every cluster, with its size.
MATCH (c:Cluster)
RETURN c.name AS name, c.mode AS mode, c.at AS at,
  COUNT { MATCH (n:Host {cluster: c.name}) WHERE n.name IS NOT NULL AND n.retired_at IS NULL } AS hosts,
  COUNT { MATCH (n:Gpu {cluster: c.name}) WHERE n.name IS NOT NULL } - COUNT {
    MATCH (n:Host {cluster: c.name}) WHERE n.name IS NOT NULL AND n.retired_at IS NOT NULL
    MATCH (n)-[:CONTAINS]->(:Gpu)
  } AS gpus,
  COUNT { MATCH (n:Switch {cluster: c.name}) WHERE n.name IS NOT NULL } AS switches,
  COUNT { MATCH (n:Job {cluster: c.name}) WHERE n.name IS NOT NULL } AS jobs
ORDER BY name
