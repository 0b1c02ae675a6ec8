// Deletes one batch of a cluster's nodes. Run it until it deletes fewer than the limit.
CALL () {
  MATCH (n:Finding {cluster: $cluster}) WHERE n.name IS NOT NULL RETURN n
  UNION ALL
  MATCH (n:Event {cluster: $cluster}) WHERE n.name IS NOT NULL RETURN n
  UNION ALL
  MATCH (n:Action {cluster: $cluster}) WHERE n.name IS NOT NULL RETURN n
  UNION ALL
  MATCH (n:Fleet {cluster: $cluster})
  WHERE n.name IS NOT NULL AND ($but = '' OR NOT n.name STARTS WITH $but) RETURN n
  UNION ALL
  MATCH (n:Incident {cluster: $cluster}) WHERE n.name IS NOT NULL RETURN n
  UNION ALL
  MATCH (n:Attempt {cluster: $cluster}) WHERE n.name IS NOT NULL RETURN n
  UNION ALL
  MATCH (n:Communicator {cluster: $cluster}) WHERE n.name IS NOT NULL RETURN n
  UNION ALL
  MATCH (n:Device {cluster: $cluster}) WHERE n.name IS NOT NULL RETURN n
  UNION ALL
  MATCH (n:Part {cluster: $cluster}) WHERE n.name IS NOT NULL RETURN n
}
WITH n LIMIT $limit
DETACH DELETE n
RETURN count(*) AS deleted
