// What a person adds to an incident. Each note is JSON: who, when and what.
MATCH (incident:Incident {cluster: $cluster, name: 'incident/' + $id})
SET incident += $marks, incident.notes = coalesce(incident.notes, []) + $notes
