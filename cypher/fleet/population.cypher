// How many parts there are of each kind that can be blamed, and since when they have been watched.
OPTIONAL MATCH (books:Fleet {cluster: $cluster, name: 'books'})
CALL () {
  MATCH (gpu:Gpu {cluster: $cluster}) WHERE gpu.name IS NOT NULL
  RETURN count(gpu) AS gpus, count(DISTINCT gpu.host) AS hosts_with_gpus
}
RETURN books.from AS from, books.at AS at, books.imported_hosts AS imported_hosts,
       books.imported_gpus_per_host AS imported_gpus_per_host, hosts_with_gpus, {
  gpu: gpus,
  host: COUNT { (n:Host {cluster: $cluster}) WHERE n.name IS NOT NULL },
  nic: COUNT { (n:Nic {cluster: $cluster}) WHERE n.name IS NOT NULL },
  link: COUNT { (n:Link {cluster: $cluster}) WHERE n.name IS NOT NULL },
  rack: COUNT { (n:Rack {cluster: $cluster}) WHERE n.name IS NOT NULL },
  switch: COUNT { (n:Switch {cluster: $cluster}) WHERE n.name IS NOT NULL },
  nvlink: COUNT { (n:NvlinkDomain {cluster: $cluster}) WHERE n.name IS NOT NULL },
  disk: COUNT { (n:Part {cluster: $cluster}) WHERE n.name STARTS WITH 'disk/' }
} AS parts
