// The number of the last migration applied, or 0.
MATCH (s:Schema {name: $schema})
RETURN coalesce(max(s.version), 0) AS version
