"""How a GraphQL operation is received, limited and answered."""
