// Removes the node of a cluster that has been emptied.
MATCH (c:Cluster {cluster: $cluster, name: $cluster})
DETACH DELETE c
