"""A real Neo4j Community server, fetched once and run on loopback."""
