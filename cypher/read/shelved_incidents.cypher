// The incidents of earlier snapshots of this name that people had added to, newest first.
MATCH (incident:Fleet {cluster: $cluster}) WHERE incident.name STARTS WITH 'shelved/'
RETURN properties(incident) AS incident ORDER BY incident.last_seen DESC
