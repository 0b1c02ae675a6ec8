// The breaker, and the turn, which moves on whenever an action starts or the breaker changes.
MATCH (cluster:Cluster {cluster: $cluster, name: $cluster})
RETURN coalesce(cluster.action_turn, 0) AS turn, cluster.mode = 'live' AS live,
       coalesce(cluster.at, 0.0) AS at, coalesce(cluster.breaker, '{}') AS breaker,
       COUNT { MATCH (host:Host {cluster: $cluster}) WHERE host.name IS NOT NULL AND host.retired_at IS NULL } AS fleet
