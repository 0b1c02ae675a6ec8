// Where two ranks ran, at $at or, if that is null, last; and how each would reach the other.
UNWIND $ranks AS name
MATCH (rank:Part {cluster: $cluster, name: name})
CALL (rank) {
  OPTIONAL MATCH (rank)-[on:RUNS_ON|PLACED_ON]->(place)
  WHERE $at IS NULL OR (on.from <= $at AND (on.until IS NULL OR on.until > $at))
  RETURN on, place, coalesce($at, on.until - 0.001, Infinity) AS at ORDER BY on.from DESC LIMIT 1
}
RETURN name AS rank, place.name AS place, on.until AS until,
  head([(place)-[e:MEMBER_OF]->(domain)
        WHERE e.from <= at AND (e.until IS NULL OR e.until > at) | domain.name]) AS domain,
  head([(place)-[e:USES_NIC]->(nic)
        WHERE e.from <= at AND (e.until IS NULL OR e.until > at) | nic.name]) AS nic,
  head([(rank)-[e:SENDS_TO]-(peer) WHERE peer.name IN $ranks AND e.from = on.from |
        CASE WHEN startNode(e) = rank THEN e.nic ELSE e.peer_nic END]) AS logged_nic
