"""The commands that manage what is stored."""
