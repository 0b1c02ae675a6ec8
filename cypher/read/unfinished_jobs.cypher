// The jobs that have not ended, each with the source whose scheduler listed it as running.
MATCH (j:Job {cluster: $cluster}) WHERE j.name IS NOT NULL AND j.end IS NULL
RETURN j.id AS job, j.unheard_since IS NULL AS heard,
  head([(j)-[:HAS_ATTEMPT]->(a) WHERE a.until IS NULL | a.source]) AS source
