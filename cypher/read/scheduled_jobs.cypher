// The running jobs that a scheduler listed, and the source that did.
MATCH (a:Attempt {cluster: $cluster})
WHERE a.name IS NOT NULL AND a.until IS NULL AND a.scheduler IS NOT NULL
RETURN a.job AS job, coalesce(a.source, '') AS source
