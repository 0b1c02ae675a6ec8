// Deletes one batch of the hosts that were retired before a time, with their parts.
// A host stays while an incident, a finding or a job refers to it or to one of them.
MATCH (host:Host {cluster: $cluster}) WHERE host.name IS NOT NULL AND host.retired_at < $before
WITH host, [(host)-[:CONTAINS]->(part) | part] + host AS parts
WHERE none(part IN parts WHERE EXISTS {
  MATCH (part)-[r]-()
  WHERE NOT type(r) IN ['CONTAINS', 'MEMBER_OF', 'USES_NIC', 'MOUNTS', 'INSTALLED_IN']
})
UNWIND parts + COLLECT {
  MATCH (host)-[:CONTAINS]->()-[:MEMBER_OF]->(own:NvlinkDomain {name: 'nvlink/' + host.caption})
  RETURN DISTINCT own
} AS part
WITH part LIMIT $limit
DETACH DELETE part
RETURN count(*) AS deleted
