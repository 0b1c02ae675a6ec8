// Stores a proposal, unless it is there already.
CALL () {
  MATCH (incident:Incident {cluster: $cluster, name: 'incident/' + $incident}) RETURN incident
  UNION ALL
  MATCH (host:Host {cluster: $cluster, name: $incident}) RETURN host AS incident
}
MERGE (action:Action {cluster: $cluster, name: $properties.name})
ON CREATE SET action += $properties
MERGE (action)-[:ANSWERS]->(incident)
RETURN action.detail AS detail
