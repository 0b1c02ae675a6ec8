// What each host is made of and where it stands. Its inventory speaks where its GPUs do not.
MATCH (host:Host {cluster: $cluster}) WHERE host.name IS NOT NULL AND host.retired_at IS NULL
CALL (host) {
  MATCH (host)-[:CONTAINS]->(gpu:Gpu)
  RETURN count(gpu) AS gpus, collect(DISTINCT gpu.model) AS model,
         collect(DISTINCT gpu.driver) AS driver, collect(DISTINCT gpu.firmware) AS firmware
}
CALL (host) {
  MATCH (host)-[:CONTAINS]->(nic:Nic)
  RETURN collect(DISTINCT nic.firmware) AS nic_firmware
}
CALL (host) {
  MATCH (host) ((inner)<-[holds:CONTAINS WHERE holds.until IS NULL]-(outer)){1,2} (place)
  RETURN collect(place.name) AS places, collect(CASE WHEN place:Rack THEN place.caption END) AS rack
}
RETURN host.name AS host, gpus, places, rack,
       (model + [each IN [host.model] WHERE each IS NOT NULL AND model = []]) AS model,
       (driver + [each IN [host.driver] WHERE each IS NOT NULL AND driver = []]) AS driver,
       (firmware + [each IN [host.firmware] WHERE each IS NOT NULL AND firmware = []]) AS firmware,
       (nic_firmware + [each IN [host.nic_firmware] WHERE each IS NOT NULL AND nic_firmware = []])
         AS nic_firmware
