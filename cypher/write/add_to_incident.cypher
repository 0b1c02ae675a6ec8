// What a person does to an incident. A deed that only repeats the last is noted once.
MATCH (incident:Incident {cluster: $cluster, name: 'incident/' + $id})
SET incident.id = $id, incident += $marks  // takes the lock before anything is compared
WITH incident WHERE NOT coalesce(incident.last_deed = $deed.key
                                 AND incident.last_deed_at >= $deed.repeats_after, false)
SET incident.notes = coalesce(incident.notes, []) + $notes,
    incident.deeds = (coalesce(incident.deeds, []) + $entries)[-$deed.most..],
    incident.last_deed = $deed.key, incident.last_deed_at = $deed.time
