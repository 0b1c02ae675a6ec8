// Incidents, without their series, and the jobs that each has harmed.
UNWIND $keys AS key
MATCH (incident:Incident {cluster: $cluster, name: 'incident/' + key})
RETURN incident {.cluster, .detail, .messages, .gpu_hours_lost, .status, .opened, .last_seen, .until, .acknowledged_by,
    .acknowledged_at, .silenced_by, .silenced_until, .resolved_by, .resolved_at, .notes} AS incident,
  COLLECT {
    MATCH (incident)-[harm:HARMS]->(job:Job)
    RETURN {job_id: job.id, gpus: coalesce(job.gpus, 0), state: coalesce(harm.state, 'unknown'),
      slowdown: harm.slowdown, since: harm.from, until: harm.until,
      hosts: coalesce(head(COLLECT {
        MATCH (job)-[:HAS_ATTEMPT]->(attempt) RETURN size(attempt.hosts) ORDER BY attempt.from DESC
      }), 0)}
    ORDER BY job.gpus DESC
  } AS victims
