// The newest verdict on each job, and what was said of the cluster as a whole.
MATCH (cluster:Cluster {cluster: $cluster, name: $cluster})
SET cluster += $state, cluster.saved = timestamp() / 1000.0
WITH cluster
UNWIND $jobs AS row
MATCH (job:Job {cluster: $cluster, name: row.name})
SET job += row
