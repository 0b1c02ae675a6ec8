"""Neo4j: the connection, migrations, the one writer and the local server."""
