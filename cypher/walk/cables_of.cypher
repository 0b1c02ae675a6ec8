// For each cable end (a NIC or a port): its device, its cable, and what is at the far end.
UNWIND $ends AS name
MATCH (end:Part {cluster: $cluster, name: name})-[plug:PLUGGED_INTO]->(link:Link)
WHERE plug.from <= $at AND (plug.until IS NULL OR plug.until > $at)
MATCH (link)<-[farPlug:PLUGGED_INTO]-(far)
WHERE far <> end AND farPlug.from <= $at AND (farPlug.until IS NULL OR farPlug.until > $at)
RETURN collect([name, link.name, far.name]) AS cables
