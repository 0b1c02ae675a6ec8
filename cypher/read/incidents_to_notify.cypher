// The incidents that are open or lately resolved, oldest first, with who has been told of each.
MATCH (incident:Incident {cluster: $cluster}) WHERE incident.name IS NOT NULL
  AND (incident.until IS NULL OR incident.until >= $since)
RETURN incident.detail AS detail,
       incident {.opened, .until, told: coalesce(incident.notified, []),
                 silenced: incident.maintenance IS NOT NULL
                   OR coalesce(incident.silenced_until, 0) > coalesce(incident.until, $now)} AS case
ORDER BY incident.opened
