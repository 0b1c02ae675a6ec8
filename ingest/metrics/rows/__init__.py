"""The built-in rows of the metric table, by what they measure."""
