// The incidents that are open, or that were resolved recently enough to reopen.
MATCH (incident:Incident {cluster: $cluster}) WHERE incident.name IS NOT NULL
  AND (incident.until IS NULL OR incident.until >= $since)
RETURN properties(incident) AS incident
