// A page of actions, newest first. A filter that is null lets everything through.
MATCH (action:Action {cluster: $cluster})
WHERE action.name IS NOT NULL AND ($incident IS NULL OR action.incident = $incident)
  AND ($states IS NULL OR action.state IN $states)
WITH action ORDER BY action.proposed DESC, action.step DESC, action.id DESC
WITH collect(action) AS found
RETURN size(found) AS total,
  [action IN [each IN found WHERE $after IS NULL OR [each.proposed, each.step, each.id] < $after][..$limit]
   | action {.detail}] AS page
