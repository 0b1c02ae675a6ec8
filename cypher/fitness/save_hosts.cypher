// The hosts whose fitness or reasons have changed.
UNWIND $rows AS row
MATCH (host:Host {cluster: $cluster, name: row.name})
SET host.fitness = row.fitness, host.fitness_since = row.since, host.fitness_reasons = row.reasons
