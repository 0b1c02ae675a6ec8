// The incidents, however old, with a judgement that the diagnosis has not yet taken up.
MATCH (incident:Incident {cluster: $cluster}) WHERE incident.name IS NOT NULL
  AND incident.judgements > coalesce(incident.heeded, 0)
RETURN properties(incident) AS incident
