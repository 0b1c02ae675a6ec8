// Deletes one batch of the incidents that were resolved before a time. Actions stay, as the audit log.
MATCH (i:Incident {cluster: $cluster}) WHERE i.name IS NOT NULL AND i.until < $before
WITH i LIMIT $limit
DETACH DELETE i
RETURN count(*) AS deleted
