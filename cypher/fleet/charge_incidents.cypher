// Sets each incident's GPU-hours to what the ledger has booked to it, so that the two agree.
UNWIND $ids AS id
MATCH (incident:Incident {cluster: $cluster, name: 'incident/' + id})
UNWIND range(toInteger(coalesce(incident.from, incident.opened) / 3600) - 1, toInteger($now / 3600)) AS hour
MATCH (entry:Fleet {cluster: $cluster})
WHERE entry.name STARTS WITH 'entry/' + toString(hour * 3600) + '/' + id + '/'
WITH incident, round(sum(entry.slowdown + entry.hang + entry.restart + entry.redone), 2) AS lost
WHERE lost > 0
SET incident.gpu_hours_lost = lost
RETURN incident.id AS id, lost
