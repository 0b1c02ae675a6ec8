// The imported faults, then the hardware incidents, each with the device that sat in the part's place.
MATCH (fault:Fleet {cluster: $cluster}) WHERE fault.name STARTS WITH 'fault/'
RETURN fault.part AS part, fault.start AS start, fault.end AS end, fault.blame AS blame,
       fault.kind AS kind, true AS imported, null AS device, null AS device_place
UNION ALL
MATCH (incident:Incident {cluster: $cluster})
WHERE incident.name IS NOT NULL AND incident.blame = 'hardware' AND incident.maintenance IS NULL
WITH incident, coalesce(incident.from, incident.opened) AS start
WITH incident, start, head(COLLECT {
  MATCH (incident)-[:CAUSED_BY]->()<-[installed:INSTALLED_IN]-(device:Device)
  WHERE installed.from <= start AND (installed.until IS NULL OR installed.until > start)
  RETURN device
}) AS device
RETURN incident.root AS part, start, incident.until AS end, incident.blame AS blame,
       incident.kind AS kind, false AS imported, device.id AS device,
       head(COLLECT {
         MATCH (device)-[installed:INSTALLED_IN]->(place) WHERE installed.until IS NULL
         RETURN place.name
       }) AS device_place
