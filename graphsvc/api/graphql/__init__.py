"""What every GraphQL operation passes through: its context, limits and errors."""
