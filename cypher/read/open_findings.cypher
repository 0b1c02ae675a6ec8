// The findings that are open, with their frozen baselines.
MATCH (part:Anomalous {cluster: $cluster})<-[:ABOUT]-(finding:Finding)
USING INDEX part:Anomalous(cluster)
WHERE finding.until IS NULL
RETURN properties(finding) AS finding
