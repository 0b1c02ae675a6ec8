// One page of the parts with an open finding.
MATCH (part:Anomalous {cluster: $cluster}) WHERE part.name STARTS WITH $prefix
WITH part ORDER BY part.name
WITH collect(part) AS parts
RETURN size(parts) AS total,
  [part IN [each IN parts WHERE each.name > coalesce($after[0], '')][..$limit] |
    {part: properties(part), anomalous: true}] AS page
