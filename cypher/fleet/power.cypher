// The newest measurement of power, and the open incidents that are a deliberate cap.
OPTIONAL MATCH (power:Fleet {cluster: $cluster, name: 'power'})
RETURN power.reading AS reading, COLLECT {
  MATCH (cap:Incident {cluster: $cluster})
  WHERE cap.name IS NOT NULL AND cap.status = 'open' AND cap.kind IN $kinds
  RETURN cap {incident: cap.id, since: cap.from, .jobs, .summary, .gpu_hours_lost}
} AS caps
