// A row is [element id, properties]. Properties that it leaves out, such as scores, are kept.
UNWIND $rows AS row
MATCH (n) WHERE elementId(n) = row[0]
SET n += row[1]
