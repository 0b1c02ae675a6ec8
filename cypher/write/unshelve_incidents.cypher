// Gives a snapshot's new incidents what people had added to the old ones. Save them next.
UNWIND $rows AS row
MATCH (incident:Fleet {cluster: $cluster, name: 'shelved/' + row.id})
SET incident:Incident, incident += row.properties, incident.name = 'incident/' + row.id
REMOVE incident:Fleet
