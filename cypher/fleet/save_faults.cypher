// Adds a site's past faults, and counts those that were not there before.
UNWIND $faults AS row
MERGE (fault:Fleet {cluster: $cluster, name: row.name})
WITH fault, row, fault.start IS NULL AS new
SET fault:PastFault, fault += row
RETURN count(CASE WHEN new THEN 1 END) AS new
