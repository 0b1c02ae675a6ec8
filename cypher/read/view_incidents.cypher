// The ids on one page of incidents, the highest $order first. A null filter keeps all.
MATCH (i:Incident {cluster: $cluster}) WHERE i.name IS NOT NULL
  AND ($status IS NULL OR i.status = $status)
  AND ($kind IS NULL OR i.kind = $kind)
  AND ($blame IS NULL OR i.blame = $blame)
  AND ($root IS NULL OR i.root = $root)
  AND ($job IS NULL OR EXISTS { (i)-[:HARMS]->(job) WHERE job.id = $job })
  AND ($until IS NULL OR coalesce(i.from, i.opened) <= $until)
  AND ($since IS NULL OR i.until IS NULL OR i.until > $since)
WITH i, i[$order] AS key ORDER BY key DESC, i.id
RETURN count(i) AS total,
  collect(CASE WHEN $after IS NULL OR key < $after[0]
                 OR (key = $after[0] AND i.id > $after[1]) THEN i.id END)[..$limit] AS ids
