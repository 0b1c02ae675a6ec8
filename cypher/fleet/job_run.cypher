// What is kept of a job's newest attempt, and of its hosts as they were then.
MATCH (job:Job {cluster: $cluster, name: $job})-[:HAS_ATTEMPT]->(attempt:Attempt)
WHERE attempt.status <> 'pending'
WITH job, attempt ORDER BY attempt.from DESC LIMIT 1
MATCH (cluster:Cluster {cluster: $cluster, name: $cluster})
WITH job, attempt, coalesce(attempt.from, 0) AS start,
     coalesce(attempt.until, CASE WHEN job.scheduler IS NULL THEN job.unheard_since END, cluster.at) AS end,
     COLLECT {
       UNWIND coalesce(attempt.hosts, []) AS name
       MATCH (host:Host {cluster: $cluster, name: CASE WHEN name STARTS WITH 'host/' THEN name ELSE 'host/' + name END})
       RETURN host
     } AS hosts
// Halfway through: a host is often changed just before a job or just after it.
WITH job, attempt, start, end, hosts, CASE WHEN start > 0 THEN (start + end) / 2 ELSE end END AS moment
RETURN job {.id, .title, .partition, .mean_step_time_s, .step_time_s, .batch_size} AS job,
  attempt.gpus AS gpus,
  head(COLLECT { MATCH (a:Fleet {cluster: $cluster, name: 'account/' + job.id}) RETURN a.state }) AS account,
  COLLECT {
    UNWIND hosts AS host
    RETURN {
      name: host.caption,
      setup: head(COLLECT {
        MATCH (setup:Fleet {cluster: $cluster}) WHERE setup.name STARTS WITH 'setup/' + host.name + '/'
          AND setup.from <= moment AND coalesce(setup.until, moment + 1) > moment
        RETURN setup {.*}
      }),
      leaves: COLLECT {
        MATCH (host)-[:CONTAINS]->(:Nic)-[plug:PLUGGED_INTO]->(:Link)<-[:PLUGGED_INTO]-(:Port)<-[:CONTAINS]-(leaf:Switch)
        WHERE plug.from <= moment AND coalesce(plug.until, moment + 1) > moment
        RETURN DISTINCT leaf.caption
      },
      domain: host.nvlink_domain,
      building: host.building
    }
  } AS hosts,
  COLLECT {
    MATCH (job)-[:HAS_RANK]->(rank:Rank)
    RETURN DISTINCT rank {.transport, .gpudirect, .stage}
  } AS ranks,
  COLLECT {
    MATCH (job)<-[harm:HARMS]-(incident:Incident) WHERE coalesce(harm.until, end) >= start
    RETURN incident {.root, .kind, .summary, .confidence, state: harm.state, slowdown: harm.slowdown}
  } AS incidents,
  COLLECT {
    UNWIND hosts AS host
    MATCH (host)-[:CONTAINS]->{0,1}(part)<-[:ABOUT]-(finding:Finding)
    WHERE finding.role = 'cause' AND finding.from < end AND coalesce(finding.until, end + 1) > start
    RETURN finding {.part, .kind, .text} ORDER BY finding.score DESC LIMIT 20
  } AS findings
