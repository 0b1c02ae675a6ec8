// Each host's fitness. One that has not been judged has none.
MATCH (host:Host {cluster: $cluster}) WHERE host.name IS NOT NULL AND host.retired_at IS NULL
RETURN host.name AS name, host.fitness AS fitness, host.fitness_since AS since,
       host.fitness_reasons AS reasons
