// Parts whose names begin in one of the ways given, and an incident by its id. All by index.
CALL () {
  UNWIND $starts AS start
  CALL (start) {
    MATCH (part:Part {cluster: $cluster}) WHERE part.name STARTS WITH start
    RETURN part LIMIT $limit
  }
  RETURN part AS hit, size(part.name) - size(start) AS beyond
  UNION
  MATCH (incident:Incident {cluster: $cluster})
  WHERE incident.name IN [$text, 'incident/' + $text]
  RETURN incident AS hit, 0 AS beyond
}
WITH hit, min(beyond) AS beyond
RETURN hit.name AS name, coalesce(hit.caption, hit.name) AS caption,
  hit.anomaly_score AS anomaly_score
ORDER BY beyond, name LIMIT $limit
