// Makes the cluster if there is none, and notes the size of the fleet that its imported faults are from.
MERGE (cluster:Cluster {cluster: $cluster, name: $cluster})
SET cluster.mode = coalesce(cluster.mode, 'snapshot')
MERGE (books:Fleet {cluster: $cluster, name: 'books'})
SET books.imported_hosts = coalesce($hosts, books.imported_hosts),
    books.imported_gpus_per_host = coalesce($gpus, books.imported_gpus_per_host)
