// One incident's verdict, and when it was last seen.
MATCH (incident:Incident {cluster: $cluster, name: $name})
RETURN incident.detail AS detail, incident.until IS NULL AS open,
       incident.opened AS opened, incident.last_seen AS last_seen,
       incident.maintenance IS NOT NULL AS maintenance
