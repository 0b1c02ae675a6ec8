// Which jobs' traffic crosses each cable. $moments gives, by job id, when its placement is read.
// Traffic goes up the tree and then down, so it crosses a cable only if one of the two ranks is
// below the cable's lower end and the other is not.
UNWIND $links AS name
MATCH (:Part {cluster: $cluster, name: name})<-[plug:PLUGGED_INTO]-(end)
WHERE plug.from <= $at AND (plug.until IS NULL OR plug.until > $at)
OPTIONAL MATCH (end)<-[:CONTAINS]-(switch:Switch)
WITH name, coalesce(switch, end) AS device ORDER BY coalesce(device.tier, 0)
WITH name, head(collect(device)) AS lower
// Parallel uplinks share their lower end, so it is walked once.
WITH lower, collect(name) AS links
CALL (lower) {
  WITH lower WHERE lower:Nic
  RETURN lower AS nic
  UNION
  MATCH (lower)
        ((above:Switch)-[:CONTAINS]->(:Port)-[a:PLUGGED_INTO]->(cable:Link)
         <-[b:PLUGGED_INTO]-(:Port)<-[:CONTAINS]-(below:Switch)
         WHERE cable.tier < above.tier AND below.tier < above.tier
           AND a.from <= $at AND (a.until IS NULL OR a.until > $at)
           AND b.from <= $at AND (b.until IS NULL OR b.until > $at)){0,3}
        (switch:Switch)
  WITH DISTINCT switch
  MATCH (switch)-[:CONTAINS]->(:Port)-[c:PLUGGED_INTO]->(:Link)<-[d:PLUGGED_INTO]-(nic:Nic)
  WHERE c.from <= $at AND (c.until IS NULL OR c.until > $at)
    AND d.from <= $at AND (d.until IS NULL OR d.until > $at)
  RETURN nic
}
MATCH (nic)<-[:USES_NIC]-(gpu:Gpu)<-[on:RUNS_ON]-(rank:Rank)
WITH lower, links, nic, gpu, rank, on, $moments[rank.job] AS moment
WHERE on.from <= moment AND (on.until IS NULL OR on.until > moment)
MATCH (rank)-[flow:SENDS_TO]-(:Rank)
WHERE flow.from <= moment AND (flow.until IS NULL OR flow.until > moment)
  AND coalesce(CASE WHEN startNode(flow) = rank THEN flow.nic ELSE flow.peer_nic END, nic.name) = nic.name
WITH lower, links, flow, count(DISTINCT rank) AS endsBelow, head(collect(rank)) AS below,
     head(collect([rank.name, gpu.name, nic.name])) AS route
WHERE endsBelow = 1
RETURN lower.name AS lower, links, below.job AS job, min(route) AS route,
       collect(DISTINCT CASE WHEN startNode(flow) = below THEN flow.nic END) AS sending_up,
       collect(DISTINCT CASE WHEN startNode(flow) <> below THEN flow.nic END) AS sending_down
