// Removes ranks that were inferred from an allocation and that the job turns out not to have.
// A row is [job, the numbers of its ranks]. A rank that anything else refers to is kept.
UNWIND $rows AS row
MATCH (:Job {cluster: $cluster, name: row[0]})-[:HAS_RANK]->(rank)
WHERE rank.inferred AND COUNT { (rank)--() } = 1 AND NOT rank.rank IN row[1]
WITH rank, rank.name AS name
DETACH DELETE rank
RETURN name
