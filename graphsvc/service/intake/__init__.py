"""How what sources and pushes say reaches the flow."""
