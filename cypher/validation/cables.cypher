// Each current cable whose ports are known. An end is [its name, which port of a NIC, its switch's tier].
MATCH (link:Link {cluster: $cluster}) WHERE link.name IS NOT NULL AND NOT coalesce(link.coarse, false)
WITH link, [(end)-[plug:PLUGGED_INTO]->(link) WHERE plug.until IS NULL |
            [end.name, coalesce(plug.port, 1), head([(s:Switch)-[:CONTAINS]->(end) | s.tier])]] AS ends
WHERE size(ends) = 2
RETURN link.name AS name, ends, link.gbps AS gbps, link.width AS width,
       link.missing_since AS missing_since
ORDER BY name
