// Stores the recording of one diagnosis for the verdicts that it made. Without one, they have none.
WITH 'case/' + $ids[0] + '/' + toString($at) AS name
CALL (name) {
  WITH name WHERE $packed IS NOT NULL
  MERGE (kept:Fleet {cluster: $cluster, name: name})
  SET kept.packed = $packed, kept.bytes = $bytes, kept.at = $at
}
UNWIND $ids AS id
MATCH (incident:Incident {cluster: $cluster, name: 'incident/' + id})
SET incident.case = name, incident.case_jobs = incident.jobs
