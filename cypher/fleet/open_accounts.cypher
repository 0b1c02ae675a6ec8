// The jobs with time that the ledger has not settled, each with its account, attempts and harms.
// A scheduler may report a job up to a day after it ended. `later` has the jobs that can wait.
OPTIONAL MATCH (books:Fleet {cluster: $cluster, name: 'books'})
WITH books, coalesce(books.at - 86400, 0) AS recently
RETURN books {.*} AS books, COLLECT {
  MATCH (job:Job {cluster: $cluster}) WHERE job.name IS NOT NULL AND $later[job.id] IS NULL
  // A job that only its logs tell of lasts for as long as they go on.
  WITH job, CASE WHEN job.scheduler IS NULL THEN job.unheard_since END AS silent
  WITH job, silent, coalesce(job.end, silent) AS end WHERE end IS NULL OR end > recently
  OPTIONAL MATCH (account:Fleet {cluster: $cluster, name: 'account/' + job.id})
  WITH job, silent, end, account, coalesce(account.until, 0) AS settled
  WHERE end IS NULL OR end > settled
  RETURN {
    id: job.id,
    account: account {.state, .carried, .unfinished},
    attempts: COLLECT {
      MATCH (job)-[:HAS_ATTEMPT]->(attempt:Attempt)
      WHERE attempt.status <> 'pending' AND (attempt.until IS NULL OR attempt.until > settled)
      WITH attempt ORDER BY attempt.from
      RETURN attempt {start: attempt.from, end: coalesce(attempt.until, silent), .status, .number, .gpus}
    },
    harms: COLLECT {
      MATCH (job)<-[harm:HARMS]-(incident:Incident)
      WHERE harm.until IS NULL OR harm.until > settled - 3600
      RETURN harm {incident: incident.id, since: coalesce(harm.from, 0.0), .until, .state, .slowdown}
    }
  }
} AS jobs
