// A group has parallel lists: its parts' names, whether each has any reading, and each reading's
// values. A null removes the reading. The last batch of a cycle says how many parts are $waiting.
MATCH (cluster:Cluster {cluster: $cluster, name: $cluster})
FOREACH (last IN CASE WHEN $waiting IS NULL THEN [] ELSE [true] END |
  SET cluster.readings_at = $at, cluster.readings_waiting = $waiting)
WITH count(*) AS once
UNWIND $groups AS batch
UNWIND range(0, size(batch.names) - 1) AS row
MATCH (part:Part {cluster: $cluster, name: batch.names[row]})
SET part.readings_at = CASE WHEN batch.known[row] THEN $at END
FOREACH (reading IN batch.readings | SET part[reading[0]] = reading[1][row])
