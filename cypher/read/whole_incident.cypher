// All that is stored of one incident.
MATCH (incident:Incident {cluster: $cluster, name: 'incident/' + $id})
RETURN properties(incident) AS incident
