// What could not be joined, in words, for `graphsvc doctor`.
MATCH (c:Cluster {cluster: $cluster, name: $cluster})
SET c.unjoined = $unjoined
