// Each job's step time, as a mean over the diagnoses of its run. A new batch size starts it afresh.
UNWIND $paces AS row
MATCH (job:Job {cluster: $cluster, name: row.name})
WHERE row.running OR job.paces IS NULL
WITH job, row,
     CASE WHEN abs(row.batch - job.batch_size) > 0.05 * row.batch THEN 0 ELSE coalesce(job.paces, 0) END AS paces
SET job.mean_step_time_s = (coalesce(job.mean_step_time_s, 0) * paces + row.step_time_s) / (paces + 1),
    job.paces = paces + 1, job.batch_size = coalesce(row.batch, job.batch_size)
