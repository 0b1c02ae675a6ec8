// Every cable between two switches. One is doubtful if it is no longer listed, or if it or either
// of its ports or switches has an open finding of a fault.
MATCH (lower:Switch {cluster: $cluster}) WHERE lower.name IS NOT NULL
WITH lower, EXISTS {
  MATCH (lower)-[:CONTAINS]->(:Port)-[a:PLUGGED_INTO]->(:Link)<-[b:PLUGGED_INTO]-(:Nic)
  WHERE a.until IS NULL AND b.until IS NULL
} AS serves_hosts
MATCH (lower)-[:CONTAINS]->(near:Port)-[a:PLUGGED_INTO]->(link:Link)
      <-[b:PLUGGED_INTO]-(far:Port)<-[:CONTAINS]-(upper:Switch)
WHERE a.until IS NULL AND b.until IS NULL
WITH *, coalesce(lower.tier, 0) AS lower_tier, coalesce(upper.tier, 0) AS upper_tier
WHERE lower_tier < upper_tier OR (lower_tier = upper_tier AND lower.name < upper.name)
RETURN link.name AS link, lower.name AS lower, upper.name AS upper, lower_tier, upper_tier,
       serves_hosts, link.coarse AS coarse,
       link.missing_since IS NOT NULL OR any(part IN [link, near, far, lower, upper] WHERE
         part:Anomalous AND EXISTS {
           MATCH (part)<-[:ABOUT]-(finding:Finding {role: 'cause'}) WHERE finding.until IS NULL
         }) AS doubtful
