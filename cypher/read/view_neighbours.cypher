// The parts next to each part, at a time or, if $at is null, now.
UNWIND $keys AS key
MATCH (part:Part {cluster: $cluster, name: key})
CALL (part) {
  MATCH (part)-[edge]-(other:Part)
  WHERE CASE WHEN $at IS NULL THEN edge.until IS NULL
             ELSE coalesce(edge.from, 0) <= $at AND (edge.until IS NULL OR edge.until > $at) END
  RETURN edge, other ORDER BY other:Anomalous DESC, type(edge), size(other.name), other.name
  LIMIT $limit
}
RETURN key, properties(other) AS part, other:Anomalous AS anomalous, type(edge) AS type,
  startNode(edge) = part AS outgoing, edge.from AS since, edge.until AS until
