// What each GPU, NVSwitch or host shares with its siblings, to which the blame may be lifted.
UNWIND $parts AS name
MATCH (part:Part {cluster: $cluster, name: name})
OPTIONAL MATCH (part)<-[:CONTAINS]-(container:Host)
WITH name, part, coalesce(container, part) AS host
OPTIONAL MATCH (host)<-[holds:CONTAINS]-(rack:Rack)
WHERE holds.from <= $at AND (holds.until IS NULL OR holds.until > $at)
OPTIONAL MATCH (part)-[member:MEMBER_OF]->(domain:NvlinkDomain)
WHERE member.from <= $at AND (member.until IS NULL OR member.until > $at)
RETURN name AS part, rack.name AS rack, domain.name AS domain,
       COLLECT { MATCH (host)-[:MOUNTS]->(storage:Storage) RETURN storage.name } AS storage
