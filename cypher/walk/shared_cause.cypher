// Suspect parts of one job, with the slow and the healthy jobs exposed to each.
// In Neo4j Browser, first run   :param job => '4096'   or, for one cluster, ['main', '4096']
// A job's page and GraphQL's `Job.suspects` run this statement as it stands.
// A part that slow jobs share and healthy jobs avoid is the likely cause.
WITH [null] + $job AS given
MATCH (cluster:Cluster) WHERE cluster.name = coalesce(given[-2], cluster.name)
MATCH (asked:Job {cluster: cluster.name, name: 'job/' + toString(given[-1])})
WITH asked, coalesce(asked.end - 0.001, cluster.at) AS at

// Start from the few open findings, never from the whole fabric. An end stands for its cable.
MATCH (flagged:Anomalous {cluster: asked.cluster})<-[:ABOUT]-(finding:Finding {role: 'cause'})
USING INDEX flagged:Anomalous(cluster)
WHERE finding.until IS NULL
OPTIONAL MATCH (flagged)-[plug:PLUGGED_INTO]->(link:Link) WHERE plug.until IS NULL
WITH asked, at, coalesce(link, flagged) AS suspect,
     collect(flagged.name + ': ' + finding.text) AS findings,
     max(finding.score) AS score, min(finding.from) AS since

CALL (suspect, at) {
  // A rank, or a GPU, or a part that GPUs depend on.
  MATCH (suspect:Job|Rank)
  RETURN coalesce(suspect.job, suspect.id) AS id
  UNION
  CALL (suspect) {
    MATCH (suspect)-[:CONTAINS]->{0,2}(gpu:Gpu)
    RETURN gpu
    UNION
    MATCH (suspect:Disk|NvSwitch|Storage)<-[:CONTAINS|MOUNTS]-(:Host)-[:CONTAINS]->(gpu:Gpu)
    RETURN gpu
    UNION
    MATCH (suspect:NvlinkDomain)<-[member:MEMBER_OF]-(gpu:Gpu) WHERE member.until IS NULL
    RETURN gpu
  }
  MATCH (gpu)<-[on:RUNS_ON]-(rank:Rank)
  WHERE on.from <= at AND (on.until IS NULL OR on.until > at)
  RETURN rank.job AS id
  UNION
  // A cable, or a switch's cables: down the tree from the lower end, to the ranks whose traffic
  // leaves that subtree.
  MATCH (suspect:Link|Switch)-[:CONTAINS|PLUGGED_INTO]->{0,2}(cable:Link)<-[plug:PLUGGED_INTO]-(end)
  WHERE plug.until IS NULL
  OPTIONAL MATCH (end)<-[:CONTAINS]-(switch:Switch)
  WITH at, cable, coalesce(switch, end) AS device ORDER BY coalesce(device.tier, 0)
  WITH at, cable, head(collect(device)) AS lower
  WITH DISTINCT at, lower
  CALL (lower) {
    WITH lower WHERE lower:Nic
    RETURN lower AS nic
    UNION
    MATCH (lower)
          ((above:Switch)-[:CONTAINS]->(:Port)-[a:PLUGGED_INTO]->(:Link)
           <-[b:PLUGGED_INTO]-(:Port)<-[:CONTAINS]-(below:Switch)
           WHERE below.tier < above.tier AND a.until IS NULL AND b.until IS NULL){0,3}
          (switch:Switch)
    WITH DISTINCT switch
    MATCH (switch)-[:CONTAINS]->(:Port)-[c:PLUGGED_INTO]->(:Link)<-[d:PLUGGED_INTO]-(nic:Nic)
    WHERE c.until IS NULL AND d.until IS NULL
    RETURN nic
  }
  MATCH (nic)<-[:USES_NIC]-(:Gpu)<-[on:RUNS_ON]-(rank:Rank)-[flow:SENDS_TO]-(:Rank)
  WHERE on.from <= at AND (on.until IS NULL OR on.until > at)
    AND flow.from <= at AND (flow.until IS NULL OR flow.until > at)
    AND coalesce(CASE WHEN startNode(flow) = rank THEN flow.nic ELSE flow.peer_nic END, nic.name) = nic.name
  WITH lower, flow, rank.job AS id, count(DISTINCT rank) AS endsBelow
  WHERE endsBelow = 1
  RETURN id
}
MATCH (job:Job {cluster: asked.cluster, name: 'job/' + id})
WITH asked, suspect, findings, score, since, collect(job) AS exposed
WHERE asked IN exposed
RETURN asked.cluster AS cluster, suspect.name AS part, score,
       datetime({epochSeconds: toInteger(since)}) AS since,
       [job IN exposed WHERE job.state IN ['slow', 'hung', 'failed', 'corrupt'] | job.id] AS slow_jobs,
       [job IN exposed WHERE job.state = 'healthy' | job.id] AS healthy_jobs,
       findings
ORDER BY size(slow_jobs) - size(healthy_jobs) DESC, abs(since.epochSeconds - coalesce(asked.anomaly_since, 0)), part
