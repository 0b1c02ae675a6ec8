// Opens findings, or updates or closes the open ones.
UNWIND $findings AS row
MATCH (part:Part {cluster: $cluster, name: row.part})
MERGE (finding:Finding {cluster: $cluster, name: row.name})
ON CREATE SET finding.caption = row.signal
SET finding += row
MERGE (finding)-[:ABOUT]->(part)
