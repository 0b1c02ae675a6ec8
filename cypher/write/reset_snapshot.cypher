// Forgets what was noted about an earlier snapshot of this name.
MATCH (c:Cluster {cluster: $cluster, name: $cluster})
SET c = {cluster: $cluster, name: $cluster, mode: 'snapshot'}
