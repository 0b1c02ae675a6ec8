// For each incident: the hosts that hold its root, the switch ports that lead to the root, and
// where the harmed jobs run now. A rack or a switch is in no host, and so gives none.
UNWIND $incidents AS id
MATCH (incident:Incident {cluster: $cluster, name: 'incident/' + id})
OPTIONAL MATCH (incident)-[:CAUSED_BY]->(root)
RETURN id AS incident,
  COLLECT {
    MATCH (root:Host) RETURN [root.name, root.kubernetes_node] AS found
    UNION
    MATCH (root)<-[:CONTAINS]-(host:Host) RETURN [host.name, host.kubernetes_node] AS found
    UNION
    MATCH (root:Link|NvlinkDomain)<-[tie:PLUGGED_INTO|MEMBER_OF]-(:Nic|Gpu)<-[:CONTAINS]-(host:Host)
    WHERE tie.until IS NULL
    RETURN [host.name, host.kubernetes_node] AS found
  } AS hosts,
  COLLECT {
    MATCH (root:Link)<-[plug:PLUGGED_INTO]-(port:Port) WHERE plug.until IS NULL AND NOT root.coarse
    RETURN port.name AS port
    UNION
    MATCH (root:Nic)-[near:PLUGGED_INTO]->(link:Link)<-[far:PLUGGED_INTO]-(port:Port)
    WHERE near.until IS NULL AND far.until IS NULL AND NOT link.coarse
    RETURN port.name AS port
    UNION
    MATCH (root:Port) RETURN root.name AS port
  } AS ports,
  COLLECT {
    UNWIND incident.jobs AS harmed
    MATCH (job:Job {cluster: $cluster, name: 'job/' + harmed})
    RETURN job {.id, .scheduler, .status, .state, .slowdown, .start, .pods, hosts: head(COLLECT {
      MATCH (job)-[:HAS_ATTEMPT]->(attempt:Attempt) WHERE attempt.status <> 'pending'
      RETURN attempt.hosts ORDER BY attempt.from DESC LIMIT 1
    })}
  } AS jobs
