// The parts of one kind that carry readings, and a list of their values for each of $keys.
MATCH (part:Part {cluster: $cluster})
WHERE part.name STARTS WITH $prefix AND part.readings_at IS NOT NULL
WITH collect(part) AS parts
RETURN [part IN parts | part.name] AS names,
  [key IN $keys | [part IN parts | toFloatOrNull(part[key])]] AS values
