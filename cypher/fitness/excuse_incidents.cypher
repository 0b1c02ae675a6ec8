// An incident beneath a maintenance window pages nobody, and counts against no part.
UNWIND $rows AS row
MATCH (incident:Incident {cluster: $cluster, name: row.name})
SET incident.maintenance = row.maintenance
