// What the newest diagnosis said of the cluster as a whole.
MATCH (cluster:Cluster {cluster: $cluster, name: $cluster})
RETURN properties(cluster) AS cluster
