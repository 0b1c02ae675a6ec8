// The incidents blamed on each part, on what it holds or on its cable; or that harmed a job.
UNWIND $keys AS key
MATCH (part:Part {cluster: $cluster, name: key})
CALL (part) {
  CALL (part) {
    MATCH (part)<-[:HARMS]-(incident:Incident)
    RETURN incident
    UNION
    MATCH (part)-[:CONTAINS|PLUGGED_INTO]->{0,4}()<-[:CAUSED_BY]-(incident:Incident)
    RETURN incident
  }
  RETURN incident ORDER BY incident.opened DESC, incident.id LIMIT $limit
}
RETURN key, incident.id AS id
