// Where a job runs: one row a host, with its rack, its ranks and its leaf switches.
WITH '' AS cluster,  // a cluster's name, or '' for all
     '' AS job       // such as '4096', or '' for each job that an open incident harms
MATCH (c:Cluster) WHERE cluster IN ['', c.name]
MATCH (asked:Job {cluster: c.name})
USING INDEX asked:Job(cluster, name)
WHERE asked.name IS NOT NULL
  AND (asked.id = job OR job = '' AND EXISTS { (asked)<-[:HARMS]-({status: 'open'}) })
WITH c, asked, coalesce(asked.end - 0.001, c.at) AS at
MATCH (asked)-[:HAS_RANK]->(rank)-[on:RUNS_ON|PLACED_ON]->()<-[:CONTAINS]-{0,1}(host:Host)
WHERE on.from <= at AND (on.until IS NULL OR on.until > at)
WITH c, asked, at, host, rank ORDER BY rank.rank
WITH c, asked, at, host, collect(rank.rank) AS ranks
RETURN c.name AS cluster, asked.id AS job, host.name AS host, host.rack AS rack, ranks, COLLECT {
  MATCH (host)-[:CONTAINS]->(:Nic)-[plug:PLUGGED_INTO]->()<-[:PLUGGED_INTO]-()<-[:CONTAINS]-(leaf:Switch)
  WHERE plug.from <= at AND (plug.until IS NULL OR plug.until > at)
  RETURN DISTINCT leaf.caption ORDER BY leaf.caption
} AS leaves
ORDER BY cluster, job, ranks[0] LIMIT 1000
