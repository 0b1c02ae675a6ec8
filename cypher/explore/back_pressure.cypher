// Draws the anomalous ports and NICs with their cables and switches: how far trouble has spread.
WITH '' AS cluster  // a cluster's name, or '' for all
MATCH (c:Cluster) WHERE cluster IN ['', c.name]
MATCH (end:Anomalous {cluster: c.name})-[plug:PLUGGED_INTO]->(link:Link)
USING INDEX end:Anomalous(cluster)
WHERE plug.until IS NULL
WITH link, max(end.anomaly_score) AS score ORDER BY score DESC LIMIT 50
MATCH cable = (link)<-[plug:PLUGGED_INTO]-(end) WHERE plug.until IS NULL
RETURN cable, [held = (end)<-[:CONTAINS]-(:Switch) | held] AS switch
