// An event's name is a digest of its content, so saving it again changes nothing.
UNWIND $events AS row
MATCH (part:Part {cluster: $cluster, name: row.part})
MERGE (event:Event {cluster: $cluster, name: row.name})
ON CREATE SET event += row
MERGE (event)-[:ABOUT]->(part)
