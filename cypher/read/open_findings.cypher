// The findings that are open, with their frozen baselines.
MATCH (:Anomalous {cluster: $cluster})<-[:ABOUT]-(finding:Finding)
WHERE finding.until IS NULL
RETURN properties(finding) AS finding
