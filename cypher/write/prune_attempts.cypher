// Deletes one batch of the attempts that ended before a time.
MATCH (a:Attempt {cluster: $cluster}) WHERE a.name IS NOT NULL AND a.until < $before
WITH a LIMIT $limit
DETACH DELETE a
RETURN count(*) AS deleted
