// The element ids of nodes, whose names are given by label.
CALL () {
  UNWIND $names.Part AS name MATCH (n:Part {cluster: $cluster, name: name}) RETURN n
  UNION ALL
  UNWIND $names.Attempt AS name MATCH (n:Attempt {cluster: $cluster, name: name}) RETURN n
  UNION ALL
  UNWIND $names.Communicator AS name MATCH (n:Communicator {cluster: $cluster, name: name}) RETURN n
  UNION ALL
  UNWIND $names.Device AS name MATCH (n:Device {cluster: $cluster, name: name}) RETURN n
}
RETURN collect([n.name, elementId(n)]) AS pairs
