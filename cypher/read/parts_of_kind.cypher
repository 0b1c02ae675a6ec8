// Every current part whose name starts so. With counters, only those where one has risen.
MATCH (part:Part {cluster: $cluster}) WHERE part.name STARTS WITH $prefix AND part.until IS NULL
  AND ($counters IS NULL OR any(counter IN $counters WHERE part[counter] > 0))
RETURN properties(part) AS part
