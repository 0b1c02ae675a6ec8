// Deletes one batch of the incidents that were resolved before a time. Actions stay, as the audit log.
MATCH (i:Incident {cluster: $cluster}) WHERE i.name IS NOT NULL AND i.until < $before
  // An action that is not over, such as a drain that still holds, needs its incident.
  AND NOT EXISTS {
    MATCH (i)<-[:ANSWERS]-(a:Action)
    WHERE a.holding OR a.recovery = 'watching' OR a.state IN ['proposed', 'rehearsed', 'running']
  }
WITH i LIMIT $limit
DETACH DELETE i
RETURN count(*) AS deleted
