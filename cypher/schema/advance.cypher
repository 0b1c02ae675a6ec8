// Records that a migration is complete.
MATCH (s:Schema {name: $schema})
SET s.version = $version
