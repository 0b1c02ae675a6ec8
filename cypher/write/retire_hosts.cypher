// Retires the hosts that no source has named since a time, and unplugs their cables.
// One that is faulty, suspect or in maintenance stays, and so does one whose cable is still listed.
MATCH (host:Host {cluster: $cluster})
WHERE host.name IS NOT NULL AND host.retired_at IS NULL AND host.heard_at < $before
  AND coalesce(host.fitness, 'unknown') = 'unknown' AND host.fitness_reasons IS NULL
WITH host, [(host)-[:CONTAINS]->(:Nic)-[plug:PLUGGED_INTO]->(link) WHERE plug.until IS NULL | link] AS links
WHERE all(link IN links WHERE link.coarse OR link.missing_since IS NOT NULL)
CALL (host, links) {
  UNWIND links AS link
  MATCH (link)<-[plug:PLUGGED_INTO]-() WHERE plug.until IS NULL
  SET plug.until = host.heard_at, link.until = host.heard_at, link.missing_since = null
}
SET host.retired_at = host.heard_at
REMOVE host.heard_at
RETURN host.name AS name
