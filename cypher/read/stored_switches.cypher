// Each switch with its ports.
MATCH (s:Switch {cluster: $cluster}) WHERE s.name IS NOT NULL
RETURN s.name AS name, s.guid AS guid, [(s)-[:CONTAINS]->(p) | p.name] AS ports
