// Nodes, whose names are given by label, with the current relationships that each one owns.
// A rank's belong to its attempt.
CALL () {
  UNWIND $names.Part AS name MATCH (n:Part {cluster: $cluster, name: name}) RETURN n
  UNION ALL
  UNWIND $names.Attempt AS name MATCH (n:Attempt {cluster: $cluster, name: name}) RETURN n
  UNION ALL
  UNWIND $names.Communicator AS name MATCH (n:Communicator {cluster: $cluster, name: name}) RETURN n
  UNION ALL
  UNWIND $names.Device AS name MATCH (n:Device {cluster: $cluster, name: name}) RETURN n
}
WITH elementId(n) AS id, properties(n) AS properties,
  [(n)<-[r:CONTAINS|HAS_RANK|HAS_ATTEMPT|INSTALLED_IN]-(other) WHERE r.until IS NULL |
    {id: elementId(r), type: type(r), other: other.name, properties: properties(r)}] +
  [(n)-[r:PLUGGED_INTO|USES_NIC|MEMBER_OF|MOUNTS]->(other) WHERE r.until IS NULL AND NOT n:Rank |
    {id: elementId(r), type: type(r), other: other.name, properties: properties(r)}] AS edges
// The driver takes longer over a record than over its content.
RETURN collect({id: id, properties: properties, edges: edges}) AS nodes
