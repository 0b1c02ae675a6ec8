// The parts of one kind that each part holds now, in the order of their numbers.
UNWIND $keys AS key
MATCH (holder:Part {cluster: $cluster, name: key})
CALL (holder) {
  MATCH (holder)-[holds:CONTAINS]->(part) WHERE holds.until IS NULL AND part.name STARTS WITH $prefix
  RETURN part ORDER BY size(part.name), part.name LIMIT $limit
}
RETURN key, properties(part) AS part, part:Anomalous AS anomalous
