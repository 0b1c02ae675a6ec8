// Saves the breaker and takes the cluster's turn. No row means that someone else took it first.
MATCH (cluster:Cluster {cluster: $cluster, name: $cluster})
// Writing takes the lock before anything is compared.
SET cluster.locked = true
REMOVE cluster.locked
WITH cluster WHERE coalesce(cluster.action_turn, 0) = $turn
SET cluster.breaker = $breaker, cluster.action_turn = $turn + 1
RETURN cluster.name AS name
