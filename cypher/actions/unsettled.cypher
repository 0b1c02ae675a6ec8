// The actions that count against a budget, or that still need attention.
MATCH (action:Action {cluster: $cluster})
WHERE action.name IS NOT NULL
  AND (action.started >= $since OR action.holding OR action.recovery = 'watching'
       OR action.state IN ['proposed', 'rehearsed', 'running'])
RETURN action.detail AS detail ORDER BY action.proposed, action.step
