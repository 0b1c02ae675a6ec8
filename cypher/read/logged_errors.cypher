// The events of some kinds, counted by part, kind and code. A null time keeps all.
MATCH (event:Event {cluster: $cluster}) WHERE event.name IS NOT NULL AND event.kind IN $kinds
  AND ($since IS NULL OR $since <= coalesce(event.time, event.arrived) <= $until)
RETURN event.part AS part, event.kind AS kind, event.code AS code,
  sum(coalesce(event.count, 1)) AS count, max(event.time) AS last
