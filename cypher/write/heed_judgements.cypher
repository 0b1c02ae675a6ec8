// Notes how many of each incident's judgements the diagnosis has taken up.
UNWIND $rows AS row
MATCH (incident:Incident {cluster: $cluster, name: 'incident/' + row.id})
SET incident.heeded = row.judgements
