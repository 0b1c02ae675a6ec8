// The hosts of some fitness, the faulty first, with their names in Kubernetes.
MATCH (host:Host {cluster: $cluster}) WHERE host.name IS NOT NULL AND host.fitness IN $fitness
RETURN host.name AS name, host.fitness AS fitness, host.fitness_since AS since,
       host.fitness_reasons AS reasons, host.kubernetes_node AS node
ORDER BY fitness, since, name
