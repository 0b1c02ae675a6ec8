// Every open anomaly, causes before symptoms, and the root of the incident that explains it, if any.
WITH '' AS cluster  // a cluster's name, or '' for all
MATCH (c:Cluster) WHERE cluster IN ['', c.name]
MATCH (part:Anomalous {cluster: c.name})<-[:ABOUT]-(finding:Finding)
USING INDEX part:Anomalous(cluster)
WHERE finding.until IS NULL
  AND NOT EXISTS { (part)<-[:PLUGGED_INTO]-(:Anomalous) }  // a cable repeats what its ends show
RETURN c.name AS cluster, part.name AS part, finding.role AS role, finding.text AS finding,
       finding.score AS score,
       head(COLLECT { MATCH (finding)<-[:EXPLAINS]-(incident) RETURN incident.root }) AS explained_by
ORDER BY role = 'cause' DESC, score DESC, part LIMIT 1000
