// The open incidents, the most harmful first.
MATCH (incident:Incident {cluster: $cluster})
WHERE incident.name IS NOT NULL AND incident.until IS NULL
RETURN incident.detail AS detail, true AS open,
       incident.opened AS opened, incident.last_seen AS last_seen,
       incident.maintenance IS NOT NULL AS maintenance
ORDER BY incident.gpu_hours_lost DESC, incident.name
