"""The one flow, its schedule, and the functions that every surface calls."""
