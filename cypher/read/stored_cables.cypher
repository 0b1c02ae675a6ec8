// Each current cable with its two ends, as [name, which port of a NIC].
MATCH (l:Link {cluster: $cluster}) WHERE l.name IS NOT NULL
WITH l, [(e)-[r:PLUGGED_INTO]->(l) WHERE r.until IS NULL | [e.name, coalesce(r.port, 1)]] AS ends
WHERE size(ends) = 2
// The driver takes longer over a record than over its content.
RETURN collect([l.name, ends, coalesce(l.fabric, ''), l.gbps, l.coarse, l.missing_since]) AS cables
