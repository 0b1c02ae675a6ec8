// Deletes one batch of the cables that were unplugged before a time and that no incident blames.
MATCH (l:Link {cluster: $cluster})
WHERE l.name IS NOT NULL AND l.until < $before AND NOT (l)<-[:CAUSED_BY]-()
WITH l LIMIT $limit
DETACH DELETE l
RETURN count(*) AS deleted
