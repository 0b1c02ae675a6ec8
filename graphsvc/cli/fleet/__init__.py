"""The commands that report on a fleet, or plan one."""
