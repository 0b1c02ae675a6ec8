// What a repair ticket needs to know of each part, and of the host, rack or switch that holds it.
UNWIND $parts AS name
MATCH (part:Part {cluster: $cluster, name: name})
OPTIONAL MATCH (part)<-[:CONTAINS]-(holder:Host|Switch)
WITH name, part, holder, coalesce(holder, part) AS box
OPTIONAL MATCH (box)<-[holds:CONTAINS]-(rack:Rack)
WHERE holds.from <= $at AND (holds.until IS NULL OR holds.until > $at)
RETURN name AS part, part.serial AS serial, part.uuid AS uuid, part.pci AS pci, part.model AS model,
       coalesce(part.guid, holder.guid) AS guid, rack.name AS rack, part.coarse AS coarse
