// Each current cable with its two ends, as [name, which port of a NIC].
MATCH (l:Link {cluster: $cluster}) WHERE l.name IS NOT NULL
WITH l, [(e)-[r:PLUGGED_INTO]->(l) WHERE r.until IS NULL | [e.name, coalesce(r.port, 1)]] AS ends
WHERE size(ends) = 2
RETURN l.name AS name, ends, coalesce(l.fabric, '') AS fabric, l.gbps AS gbps, l.coarse AS coarse,
  l.missing_since AS missing_since
