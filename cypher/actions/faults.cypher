// When each recent or open incident that could call for action opened, if after the breaker's reset.
MATCH (incident:Incident {cluster: $cluster})
WHERE incident.name IS NOT NULL AND incident.blame <> 'workload' AND incident.kind <> $no_cause
  AND incident.opened > $reset AND (incident.until IS NULL OR incident.opened >= $since)
  AND incident.maintenance IS NULL
RETURN incident.opened AS opened
