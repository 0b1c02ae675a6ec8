// The GPUs and NVLink domains of each host, and the jobs that run on it now.
UNWIND $hosts AS name
MATCH (host:Host {cluster: $cluster, name: 'host/' + name})
RETURN name AS host, COUNT { (host)-[:CONTAINS]->(:Gpu) } AS gpus,
  COLLECT {
    MATCH (host)-[:CONTAINS]->(:Gpu)-[member:MEMBER_OF]->(domain:NvlinkDomain)
    WHERE member.until IS NULL
    RETURN DISTINCT domain.name
  } AS domains,
  COLLECT {
    MATCH (host)-[:CONTAINS]->{0,1}()<-[on:RUNS_ON|PLACED_ON]-(rank:Rank) WHERE on.until IS NULL
    RETURN DISTINCT rank.job
  } AS jobs
