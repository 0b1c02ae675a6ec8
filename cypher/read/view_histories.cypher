// What the diagnosis and people have done to each incident, and its actions with their logs.
UNWIND $keys AS key
MATCH (incident:Incident {cluster: $cluster, name: 'incident/' + key})
RETURN key AS id,
  incident {.transitions, .deeds, .notes, .opened, .until, .acknowledged_by, .acknowledged_at,
            .resolved_by} AS incident,
  COLLECT {
    MATCH (incident)<-[:ANSWERS]-(action:Action) RETURN action.detail ORDER BY action.proposed, action.step
  } AS actions
