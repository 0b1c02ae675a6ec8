// For some parts, and for the places that some devices are in now: the hosts that depend on each,
// all that is above it, its cable, and the device in it.
CALL () {
  UNWIND $parts AS name
  MATCH (part:Part {cluster: $cluster, name: name}) RETURN part
  UNION
  UNWIND $devices AS id
  MATCH (:Device {cluster: $cluster, name: 'device/' + id})-[stay:INSTALLED_IN]->(part)
  WHERE stay.until IS NULL RETURN part
}
WITH part, CASE WHEN part:Link THEN part ELSE head(COLLECT {
  MATCH (part)-[plug:PLUGGED_INTO]->(link:Link) WHERE plug.until IS NULL AND NOT link.coarse
  RETURN link
}) END AS cable
WITH part, cable, [part] + COLLECT {
  MATCH (cable)<-[plug:PLUGGED_INTO]-(end) WHERE plug.until IS NULL RETURN end
} AS ends, head(COLLECT {
  MATCH (part)<-[stay:INSTALLED_IN]-(device:Device) WHERE stay.until IS NULL
  RETURN [device.id, stay.from] ORDER BY stay.from DESC
}) AS device
WITH part, cable, device, COLLECT {
  UNWIND ends AS end
  MATCH (end)(()<-[holds:CONTAINS WHERE holds.until IS NULL]-()){0,4}(holder)
  RETURN DISTINCT holder
} AS holders
RETURN part.name AS part, coalesce(cable.name, '') AS cable,
  coalesce(device[0], '') AS device, coalesce(device[1], 0.0) AS installed,
  [each IN holders | each.name] + CASE WHEN cable IS NULL THEN [] ELSE [cable.name] END + COLLECT {
    UNWIND holders AS holder
    MATCH (holder:Host)-[:CONTAINS]->(:Gpu)-[member:MEMBER_OF]->(domain:NvlinkDomain)
    WHERE member.until IS NULL RETURN DISTINCT domain.name
  } AS above,
  COLLECT {
    UNWIND holders AS host
    WITH host WHERE host:Host RETURN host.name AS name
    UNION
    MATCH (part:Rack|Building)(()-[holds:CONTAINS WHERE holds.until IS NULL]->()){1,2}(host:Host)
    RETURN host.name AS name
    UNION
    MATCH (part:NvlinkDomain)<-[member:MEMBER_OF]-(:Gpu)<-[:CONTAINS]-(host:Host)
    WHERE member.until IS NULL RETURN host.name AS name
    UNION
    MATCH (part:Switch {tier: 1})-[:CONTAINS]->(:Port)-[near:PLUGGED_INTO]->(:Link)
          <-[far:PLUGGED_INTO]-(:Nic)<-[:CONTAINS]-(host:Host)
    WHERE near.until IS NULL AND far.until IS NULL RETURN host.name AS name
  } AS hosts
