// Deletes one batch of the devices of which nothing is recorded any more.
MATCH (d:Device {cluster: $cluster}) WHERE d.name IS NOT NULL AND NOT (d)--()
WITH d LIMIT $limit
DELETE d
RETURN count(*) AS deleted
