// Jobs, by id.
UNWIND $keys AS key
MATCH (job:Job {cluster: $cluster, name: 'job/' + key})
RETURN properties(job) AS job
