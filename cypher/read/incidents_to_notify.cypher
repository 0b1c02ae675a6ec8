// The incidents that are open, lately resolved, lately judged or named, oldest first, with the jobs
// that they have harmed. `notified` is who was told before the outbox kept that record.
MATCH (incident:Incident {cluster: $cluster}) WHERE incident.name IS NOT NULL
  AND (incident.until IS NULL OR incident.until >= $since OR incident.id IN $ids
       OR (incident.judgement IS NOT NULL AND incident.last_deed_at >= $since))
RETURN incident {.detail, .opened, .until, .notified, .silenced_by, .silenced_until} AS incident,
       incident.maintenance IS NOT NULL
         OR coalesce(incident.silenced_until, 0) > coalesce(incident.until, $now) AS silenced,
       COLLECT { MATCH (incident)-[:HARMS]->(job:Job) RETURN [job.id, job.user] } AS jobs,
       COLLECT {
         MATCH (incident)-[:CAUSED_BY]->(:Rank)-[on:RUNS_ON|PLACED_ON]->(place)
         WHERE on.from <= incident.opened
         RETURN place.name ORDER BY on.from DESC LIMIT 1
       } AS rank_places
ORDER BY incident.opened
