// Each host with its GPUs and the NICs that are in use, and the other names that they go by.
MATCH (h:Host {cluster: $cluster}) WHERE h.name IS NOT NULL AND h.retired_at IS NULL
RETURN h.name AS name, coalesce(h.rack, '') AS rack, coalesce(h.building, '') AS building,
  coalesce(h.nvlink_domain, '') AS domain, coalesce(h.aliases, []) AS aliases,
  [(h)-[:CONTAINS]->(n:Nic) WHERE EXISTS { (n)-[r:PLUGGED_INTO|USES_NIC]-() WHERE r.until IS NULL } |
    [n.name, coalesce(n.netdev, ''), coalesce(n.guid, ''), coalesce(n.mac, '')]] AS nics,
  [(h)-[:CONTAINS]->(g:Gpu) |
    [g.index, coalesce(g.uuid, ''), coalesce(g.pci, ''), coalesce(g.clique, ''), g.nvlink,
     [(g)-[r:USES_NIC]->(n) WHERE r.until IS NULL AND NOT r.inferred | n.name],
     coalesce(g.serial, '')]] AS gpus
