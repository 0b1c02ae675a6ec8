// A row is [element id, properties]. Setting `until` closes a relationship.
UNWIND $rows AS row
MATCH ()-[r]->() WHERE elementId(r) = row[0]
SET r += row[1]
