// The newest events of a cluster. One whose log has no clock counts from when it arrived.
MATCH (event:Event {cluster: $cluster}) WHERE event.name IS NOT NULL
  AND ($kind IS NULL OR event.kind = $kind) AND ($code IS NULL OR event.code = $code)
WITH event, coalesce(event.time, event.arrived) AS time
WHERE ($since IS NULL OR time >= $since) AND ($until IS NULL OR time <= $until)
RETURN event.part AS part, event.kind AS kind, event.time AS time, event.code AS code,
  event.count AS count, event.text AS text
ORDER BY coalesce(event.time, event.arrived) DESC, part LIMIT $limit
