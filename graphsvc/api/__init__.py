"""HTTP: GraphQL, pushes, MCP and health."""
