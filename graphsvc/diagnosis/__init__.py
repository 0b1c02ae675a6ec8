"""From harmed jobs to ranked causes. Cypher walks; Python weighs."""
