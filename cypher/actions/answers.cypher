// Every action of some incidents or withheld hosts, oldest first.
UNWIND $incidents AS id
CALL (id) {
  MATCH (incident:Incident {cluster: $cluster, name: 'incident/' + id}) RETURN incident
  UNION ALL
  MATCH (host:Host {cluster: $cluster, name: id}) RETURN host AS incident
}
MATCH (incident)<-[:ANSWERS]-(action:Action)
RETURN action.detail AS detail ORDER BY action.round, action.proposed
