// The way through the fabric from a NIC to a part of it.
MATCH (nic:Part {cluster: $cluster, name: $nic}), (target:Part {cluster: $cluster, name: $target})
MATCH route = shortestPath((nic)-[:CONTAINS|PLUGGED_INTO*..24]-(target))
WHERE none(node IN nodes(route) WHERE node:Host OR node:Dpu)
  AND all(step IN relationships(route)
          WHERE coalesce(step.from, 0) <= $at AND (step.until IS NULL OR step.until > $at))
RETURN [node IN nodes(route) | node.name] AS route
