// Every cable of each switch: the switch's own port, the cable, and the far end.
UNWIND $switches AS name
MATCH (:Part {cluster: $cluster, name: name})-[:CONTAINS]->(end:Port)-[plug:PLUGGED_INTO]->(link:Link)
WHERE plug.from <= $at AND (plug.until IS NULL OR plug.until > $at)
MATCH (link)<-[farPlug:PLUGGED_INTO]-(far)
WHERE far <> end AND farPlug.from <= $at AND (farPlug.until IS NULL OR farPlug.until > $at)
RETURN collect([end.name, link.name, far.name]) AS cables
