// Creates nodes of one kind, and returns their element ids in the order of the rows.
UNWIND $rows AS row
CREATE (n:$($labels))
SET n = row
RETURN collect(elementId(n)) AS ids
