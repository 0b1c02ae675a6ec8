// A host's fitness, in place of an incident for the actions that withhold it.
MATCH (cluster:Cluster {cluster: $cluster, name: $cluster})
MATCH (host:Host {cluster: $cluster, name: $name})
RETURN host.fitness AS fitness, coalesce(host.fitness_since, cluster.at) AS since, cluster.at AS at
