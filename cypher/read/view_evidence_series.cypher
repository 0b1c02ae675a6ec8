// The series that each incident keeps, as JSON.
UNWIND $keys AS key
MATCH (incident:Incident {cluster: $cluster, name: 'incident/' + key})
RETURN key AS id, incident.series AS series
