// Every action of some incidents, oldest first.
UNWIND $incidents AS id
MATCH (:Incident {cluster: $cluster, name: 'incident/' + id})<-[:ANSWERS]-(action:Action)
RETURN action.detail AS detail ORDER BY action.round, action.proposed
