// Puts a person's verdict in place of the one that was read, unless that has changed since.
MATCH (incident:Incident {cluster: $cluster, name: 'incident/' + $id})
SET incident.id = $id  // takes the lock before anything is compared
WITH incident WHERE incident.detail = $was
WITH incident, coalesce(incident.last_deed = $deed.key
                        AND incident.last_deed_at >= $deed.repeats_after, false) AS repeats
CALL (incident, repeats) {
  WITH incident WHERE NOT repeats
  SET incident += $properties, incident.judgements = coalesce(incident.judgements, 0) + 1,
      incident.deeds = (coalesce(incident.deeds, []) + $deed.entry)[-$deed.most..],
      incident.last_deed = $deed.key, incident.last_deed_at = $deed.time
}
CALL (incident) {
  MATCH (incident)-[cause:CAUSED_BY]->(former) WHERE former.name <> incident.root
  DELETE cause
}
CALL (incident) {
  MATCH (root:Part {cluster: $cluster, name: incident.root})
  MERGE (incident)-[:CAUSED_BY]->(root)
}
RETURN incident.id AS id
