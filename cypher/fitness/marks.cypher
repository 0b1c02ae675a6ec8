// The faults on the parts' records that are open, or were cleared since a time.
MATCH (mark:Fleet {cluster: $cluster})
WHERE mark.name STARTS WITH 'mark/' AND (mark.until IS NULL OR mark.until >= $since)
RETURN properties(mark) AS mark
