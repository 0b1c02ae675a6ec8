// Every cluster, with its size.
MATCH (c:Cluster)
RETURN c.name AS name, c.mode AS mode, c.at AS at,
  COUNT { MATCH (n:Host {cluster: c.name}) WHERE n.name IS NOT NULL } AS hosts,
  COUNT { MATCH (n:Gpu {cluster: c.name}) WHERE n.name IS NOT NULL } AS gpus,
  COUNT { MATCH (n:Switch {cluster: c.name}) WHERE n.name IS NOT NULL } AS switches,
  COUNT { MATCH (n:Job {cluster: c.name}) WHERE n.name IS NOT NULL } AS jobs
ORDER BY name
