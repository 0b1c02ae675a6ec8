// The cables now plugged into each NIC or port, or the ends of each cable.
UNWIND $keys AS key
MATCH (:Part {cluster: $cluster, name: key})-[plug:PLUGGED_INTO]-(part) WHERE plug.until IS NULL
RETURN key, properties(part) AS part, part:Anomalous AS anomalous ORDER BY part.name
