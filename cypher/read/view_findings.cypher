// The findings about each part, or about a cable's ends. With $at, those open at that time.
UNWIND $keys AS key
MATCH (part:Part {cluster: $cluster, name: key})
CALL (part) {
  MATCH (part)<-[:PLUGGED_INTO]-{0,1}()<-[:ABOUT]-(finding:Finding)
  WHERE $at IS NULL OR (finding.from <= $at AND (finding.until IS NULL OR finding.until > $at))
  RETURN DISTINCT finding ORDER BY finding.from DESC, finding.name LIMIT $limit
}
RETURN key, properties(finding) AS f
