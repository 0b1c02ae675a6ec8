// Notes that some source still names these hosts. One that is new counts as named.
CALL () {
  UNWIND $hosts AS name
  MATCH (host:Host {cluster: $cluster, name: name})
  SET host.heard_at = $now
}
MATCH (host:Host {cluster: $cluster})
WHERE host.name IS NOT NULL AND host.heard_at IS NULL AND host.retired_at IS NULL
SET host.heard_at = $now
