// Draws one shortest route that a rank's traffic can take to a rank that it sends to.
WITH '' AS cluster,  // a cluster's name, or '' for all
     '' AS job,      // such as '4096', or '' for each job that an open incident harms
     0 AS rank
MATCH (c:Cluster) WHERE cluster IN ['', c.name]
MATCH (asked:Job {cluster: c.name}) WHERE asked.name IS NOT NULL
  AND (asked.id = job OR job = '' AND EXISTS { (asked)<-[:HARMS]-({status: 'open'}) })
WITH c, asked, rank, coalesce(asked.end - 0.001, c.at) AS at LIMIT 20
CALL (c, asked, rank, at) {
  MATCH (sender:Part {cluster: c.name, name: 'rank/' + asked.id + '/' + rank})-[flow:SENDS_TO]->(receiver)
  WHERE flow.from <= at AND (flow.until IS NULL OR flow.until > at)
  MATCH near = (sender)-[a:RUNS_ON]->()-[:USES_NIC]->(start:Nic),
        far = (receiver)-[b:RUNS_ON]->()-[:USES_NIC]->(end:Nic)
  WHERE start.name = coalesce(flow.nic, start.name) AND end.name = coalesce(flow.peer_nic, end.name)
    AND start <> end AND all(on IN [a, b] WHERE on.from <= at AND (on.until IS NULL OR on.until > at))
  MATCH fabric = shortestPath((start)-[:CONTAINS|PLUGGED_INTO*..30]-(end))
  WHERE none(stop IN nodes(fabric) WHERE stop:Host OR stop:Dpu)
    AND all(step IN relationships(fabric)
            WHERE coalesce(step.from, 0) <= at AND (step.until IS NULL OR step.until > at))
  RETURN near, fabric, far ORDER BY length(fabric) DESC, receiver.rank LIMIT 1
}
RETURN near, fabric, far
