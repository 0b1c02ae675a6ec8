// How much of each layer of a cluster is known. No row if there is no such cluster.
MATCH (c:Cluster {cluster: $cluster, name: $cluster})
CALL () {
  MATCH (h:Host {cluster: $cluster}) WHERE h.name IS NOT NULL AND h.retired_at IS NULL
  RETURN count(h) AS hosts, count(h.rack) AS racked,
    sum(COUNT { (h)-[:CONTAINS]->(:Disk) }) AS disks
}
CALL () {
  MATCH (g:Gpu {cluster: $cluster}) WHERE g.name IS NOT NULL
  WITH g, [(g)-[u:USES_NIC]->(n) WHERE u.until IS NULL AND NOT u.inferred | n] AS nics,
    [(g)-[u:USES_NIC]->()-[p:PLUGGED_INTO]->(l)
      WHERE u.until IS NULL AND p.until IS NULL AND NOT l.coarse | l] AS links
  RETURN count(g) AS gpus, count(g.pci) AS addressed,
    count(head(nics)) AS paired, count(head(links)) AS cabled
}
CALL () {
  MATCH (l:Link {cluster: $cluster}) WHERE l.name IS NOT NULL AND l.until IS NULL AND NOT l.coarse
  RETURN count(l) AS links, count(CASE WHEN l.tier > 0 THEN 1 END) AS trunks,
    count(CASE l.fabric WHEN 'ethernet' THEN 1 END) AS ethernet
}
CALL () {
  MATCH (j:Job {cluster: $cluster})
  WHERE j.name IS NOT NULL AND j.status <> 'pending' AND (j.gpus > 0 OR j.scheduler IS NULL)
  RETURN count(j) AS jobs, count(j.scheduler) AS scheduled,
    count(CASE WHEN EXISTS { (j)-[:HAS_RANK]->(r)-[:RUNS_ON]->() WHERE NOT r.inferred } THEN 1 END)
      AS logged
}
RETURN c.coverage AS coverage, coalesce(c.unjoined, []) AS unjoined,
  COUNT { MATCH (s:Switch {cluster: $cluster}) WHERE s.name IS NOT NULL } AS switches,
  hosts, racked, disks, gpus, addressed, paired, cabled, links, trunks, ethernet,
  jobs, scheduled, logged
