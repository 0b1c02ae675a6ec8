// One page of the parts whose names start alike.
RETURN COUNT { MATCH (part:Part {cluster: $cluster}) WHERE part.name STARTS WITH $prefix } AS total,
  COLLECT {
    MATCH (part:Part {cluster: $cluster})
    WHERE part.name STARTS WITH $prefix AND part.name > coalesce($after[0], '')
    WITH part ORDER BY part.name LIMIT $limit
    RETURN {part: properties(part), anomalous: part:Anomalous}
  } AS page
