// Parts, by name.
UNWIND $keys AS key
MATCH (part:Part {cluster: $cluster, name: key})
RETURN properties(part) AS part, part:Anomalous AS anomalous
