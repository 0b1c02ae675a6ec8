// Stores a proposal, unless it is there already.
MATCH (incident:Incident {cluster: $cluster, name: 'incident/' + $incident})
MERGE (action:Action {cluster: $cluster, name: $properties.name})
ON CREATE SET action += $properties
MERGE (action)-[:ANSWERS]->(incident)
RETURN action.detail AS detail
