// Each host of each NVLink domain: its GPUs, which of them are unseen or at work, and its NICs and cables.
MATCH (domain:NvlinkDomain {cluster: $cluster}) WHERE domain.name IS NOT NULL
MATCH (domain)<-[member:MEMBER_OF]-(gpu:Gpu)<-[:CONTAINS]-(host:Host) WHERE member.until IS NULL
WITH domain, host, gpu ORDER BY gpu.name
WITH domain, host, collect(gpu.name) AS gpus,
     collect(CASE WHEN gpu.anomaly_score IS NULL THEN gpu.name END) AS unseen,
     count(CASE WHEN EXISTS { (gpu)<-[on:RUNS_ON]-() WHERE on.until IS NULL } THEN 1 END) AS running
// Ranks whose GPU is not known still occupy one each.
WITH domain, host, gpus, unseen,
     running + COUNT { (host)<-[on:PLACED_ON]-() WHERE on.until IS NULL } AS ranks
RETURN domain.name AS domain, host.name AS host, host.building AS building, gpus, unseen,
       CASE WHEN ranks < size(gpus) THEN ranks ELSE size(gpus) END AS active,
       head(COLLECT {
         MATCH (host)<-[holds:CONTAINS]-(rack:Rack) WHERE holds.until IS NULL RETURN rack.name
       }) AS rack,
       COLLECT {
         MATCH (host)-[:CONTAINS]->(nic:Nic) RETURN nic.name AS name
         UNION ALL
         MATCH (host)-[:CONTAINS]->(:Nic)-[plugged:PLUGGED_INTO]->(link) WHERE plugged.until IS NULL
         RETURN link.name AS name
       } AS network
ORDER BY domain, host
