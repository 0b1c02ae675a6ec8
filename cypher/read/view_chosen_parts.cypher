// One page of the parts of a kind that pass every filter, by one number. A null filter keeps all.
// Those that lack the number come last. $ask.sign is -1 to put the highest first.
// The question is one map, since Neo4j would plan afresh for each mix of null parameters.
CALL () {
  WITH 1 AS once WHERE $ask.within IS NULL
  MATCH (part:Part {cluster: $cluster}) WHERE part.name STARTS WITH $ask.prefix
  RETURN part
  UNION
  MATCH (:Part {cluster: $cluster, name: $ask.within})
    (()-[holds:CONTAINS WHERE holds.until IS NULL]->()){1,3} (part)
  WHERE part.name STARTS WITH $ask.prefix
  RETURN part
  UNION
  MATCH (:Part {cluster: $cluster, name: $ask.within})<-[member:MEMBER_OF]-(part)
  WHERE member.until IS NULL AND part.name STARTS WITH $ask.prefix
  RETURN part
  UNION
  MATCH (:Part {cluster: $cluster, name: $ask.within})-[:HAS_RANK]->()-[on:RUNS_ON|PLACED_ON]->(place)
  WHERE on.until IS NULL
  MATCH (place) (()<-[holds:CONTAINS WHERE holds.until IS NULL]-()){0,3} (part)
  WHERE part.name STARTS WITH $ask.prefix
  RETURN part
}
WITH part
WHERE (NOT $ask.anomalous OR part:Anomalous)
  AND all(range IN $ask.ranges WHERE part[range[0]] >= range[1] AND part[range[0]] <= range[2])
  AND ($ask.lacking IS NULL OR part[$ask.lacking] IS NULL)
  AND all(fact IN $ask.facts WHERE toLower(toStringOrNull(part[fact[0]])) = fact[1])
  AND CASE WHEN $ask.allocated IS NULL THEN true ELSE $ask.allocated = EXISTS {
    (part) (()-[holds:CONTAINS WHERE holds.until IS NULL]->()){0,3}
      ()<-[on:RUNS_ON|PLACED_ON WHERE on.until IS NULL]-()
  } END
WITH part, coalesce($ask.sign * toFloatOrNull(part[$ask.order]), $ask.last) AS key
ORDER BY key, part.name
WITH count(part) AS total,
  collect(CASE WHEN $ask.after IS NULL OR key > $ask.after[0]
                 OR (key = $ask.after[0] AND part.name > $ask.after[1])
               THEN [part, key] END)[..$ask.limit] AS page
RETURN total, [each IN page |
  {part: properties(each[0]), anomalous: 'Anomalous' IN labels(each[0]), key: each[1]}] AS page
