// The parts that incidents were blamed on, by what those cost. A null filter keeps all.
MATCH (i:Incident {cluster: $cluster}) WHERE i.name IS NOT NULL
  AND ($kind IS NULL OR i.kind = $kind)
  AND ($blame IS NULL OR i.blame = $blame)
  AND ($until IS NULL OR coalesce(i.from, i.opened) <= $until)
  AND ($since IS NULL OR i.until IS NULL OR i.until > $since)
WITH i ORDER BY i.opened DESC, i.id
RETURN i.root AS root, count(i) AS count, count(CASE WHEN i.status = 'open' THEN i END) AS open,
  collect(DISTINCT i.kind) AS kinds, toFloat(sum(i.gpu_hours_lost)) AS gpu_hours_lost,
  max(i.last_seen) AS last_seen
ORDER BY CASE WHEN $order = 'count' THEN count ELSE 0 END DESC, gpu_hours_lost DESC, root
LIMIT $limit
