// Saves what the diagnosis knows of incidents. What people have added to them is left alone.
UNWIND $incidents AS row
MERGE (incident:Incident {cluster: $cluster, name: row.properties.name})
SET incident.id = row.properties.id  // takes the lock before anything is compared
// A judgement made during this diagnosis stands, and the next diagnosis takes it up.
WITH incident, row WHERE coalesce(incident.judgements, 0) = row.judgements
SET incident += row.properties
WITH incident, row
CALL (incident, row) {
  MATCH (incident)-[cause:CAUSED_BY]->(former) WHERE former.name <> row.properties.root
  DELETE cause
}
CALL (incident, row) {
  MATCH (root:Part {cluster: $cluster, name: row.properties.root})
  MERGE (incident)-[:CAUSED_BY]->(root)
}
CALL (incident, row) {
  UNWIND row.harms AS harm
  MATCH (job:Job {cluster: $cluster, name: 'job/' + harm.job})
  MERGE (incident)-[harms:HARMS]->(job)
  SET harms.from = coalesce(harms.from, harm.from), harms.until = harm.until,
      harms.state = coalesce(harm.state, harms.state),
      harms.slowdown = coalesce(harm.slowdown, harms.slowdown)
}
CALL (incident, row) {
  UNWIND row.findings AS name
  MATCH (finding:Finding {cluster: $cluster, name: name})
  MERGE (incident)-[:EXPLAINS]->(finding)
}
CALL (incident, row) {
  UNWIND row.events AS name
  MATCH (event:Event {cluster: $cluster, name: name})
  MERGE (incident)-[:EXPLAINS]->(event)
}
