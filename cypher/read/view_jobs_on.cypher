// The jobs with a rank on each host or GPU, at a time or, if $at is null, now. Largest first.
UNWIND $keys AS key
MATCH (:Part {cluster: $cluster, name: key})-[:CONTAINS]->{0,1}()<-[on:RUNS_ON|PLACED_ON]-(rank)
WHERE CASE WHEN $at IS NULL THEN on.until IS NULL
           ELSE on.from <= $at AND (on.until IS NULL OR on.until > $at) END
MATCH (rank)<-[:HAS_RANK]-(job)
WITH DISTINCT key, job ORDER BY job.gpus DESC, job.id
RETURN key, properties(job) AS job
