"""The GraphQL types, each module with the queries and mutations that return them."""
