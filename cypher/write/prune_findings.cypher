// Deletes one batch of the findings and events from before a time that no incident explains.
// An event that has no time of its own is as old as its arrival.
CALL () {
  MATCH (n:Finding {cluster: $cluster}) WHERE n.name IS NOT NULL AND n.until < $before RETURN n
  UNION ALL
  MATCH (n:Event {cluster: $cluster})
  WHERE n.name IS NOT NULL AND coalesce(n.time, n.arrived) < $before RETURN n
}
WITH n WHERE NOT (n)<-[:EXPLAINS]-()
WITH n LIMIT $limit
DETACH DELETE n
RETURN count(*) AS deleted
