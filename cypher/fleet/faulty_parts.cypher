// The hardware that open incidents blame, and the newest warnings.
MATCH (cluster:Cluster {cluster: $cluster, name: $cluster})
RETURN coalesce(cluster.warnings, '[]') AS warnings, COLLECT {
  MATCH (incident:Incident {cluster: $cluster})
  WHERE incident.name IS NOT NULL AND incident.status = 'open' AND incident.blame = 'hardware'
  RETURN incident.root
} AS roots
