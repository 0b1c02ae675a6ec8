// The maintenance windows and clearings that have not ended before a time.
MATCH (given:Fleet {cluster: $cluster})
WHERE given.name STARTS WITH 'order/' AND given.until >= $since
RETURN properties(given) AS given ORDER BY given.since, given.name
