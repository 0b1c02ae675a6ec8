// Every current part whose name starts so.
MATCH (part:Part {cluster: $cluster}) WHERE part.name STARTS WITH $prefix AND part.until IS NULL
RETURN properties(part) AS part
