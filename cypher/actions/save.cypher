// Saves an action's next revision. Given a $turn, it also takes the cluster's turn, so that two
// processes cannot both spend the last of a budget. No row means that someone else wrote first.
MATCH (cluster:Cluster {cluster: $cluster, name: $cluster})
MATCH (action:Action {cluster: $cluster, name: $properties.name})
// Writing takes the lock before anything is compared.
SET cluster.locked = true
REMOVE cluster.locked
WITH cluster, action
// The first case is the driver repeating a write whose answer was lost.
WHERE action.writer = $writer OR (action.revision = $properties.revision - 1
  AND ($turn IS NULL OR coalesce(cluster.action_turn, 0) = $turn))
SET action += $properties, action.writer = $writer,
    cluster.action_turn = coalesce(cluster.action_turn, 0) + CASE WHEN $turn IS NULL THEN 0 ELSE 1 END
RETURN action.name AS name
