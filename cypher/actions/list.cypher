// The newest actions. A filter that is null lets everything through.
MATCH (action:Action {cluster: $cluster})
WHERE action.name IS NOT NULL AND ($incident IS NULL OR action.incident = $incident)
  AND ($states IS NULL OR action.state IN $states)
RETURN action.detail AS detail ORDER BY action.proposed DESC, action.step DESC, action.name LIMIT $limit
