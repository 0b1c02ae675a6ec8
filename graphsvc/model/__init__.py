"""Names, records, findings and reports. Imports nothing else of ours."""
