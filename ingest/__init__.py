"""Bytes to typed records. Parsers are pure: no database, no clock."""
