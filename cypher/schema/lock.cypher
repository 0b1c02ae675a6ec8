// Waits for the write lock, and only then reads the version. The node belongs to no cluster.
MERGE (s:Schema {name: $schema})
SET s.cluster = '', s.migrated_at = timestamp() / 1000
RETURN coalesce(s.version, 0) AS version
