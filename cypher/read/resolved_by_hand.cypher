// Those of some incidents that a person has resolved.
UNWIND $ids AS id
MATCH (incident:Incident {cluster: $cluster, name: 'incident/' + id})
WHERE incident.status = 'resolved'
RETURN id, incident.until AS until
