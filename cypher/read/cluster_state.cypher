// Whether a cluster exists and holds anything yet. Always one row.
OPTIONAL MATCH (c:Cluster {cluster: $cluster, name: $cluster})
RETURN c.mode AS mode, c.at AS at, coalesce(c.unjoined, []) AS unjoined,
  NOT EXISTS { MATCH (p:Part {cluster: $cluster}) WHERE p.name IS NOT NULL } AND
  NOT EXISTS { MATCH (d:Device {cluster: $cluster}) WHERE d.name IS NOT NULL } AS empty
