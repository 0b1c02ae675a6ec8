// The hardware that open incidents blame, the newest warnings, and why hosts are faulty.
MATCH (cluster:Cluster {cluster: $cluster, name: $cluster})
RETURN coalesce(cluster.warnings, '[]') AS warnings, COLLECT {
  MATCH (incident:Incident {cluster: $cluster})
  WHERE incident.name IS NOT NULL AND incident.status = 'open' AND incident.blame = 'hardware'
  RETURN incident.root
} AS roots, COLLECT {
  MATCH (host:Host {cluster: $cluster}) WHERE host.name IS NOT NULL AND host.fitness = 'faulty'
  RETURN host.fitness_reasons
} AS reasons
