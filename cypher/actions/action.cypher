// One action, with its audit log.
MATCH (action:Action {cluster: $cluster, name: $name})
RETURN action.detail AS detail
