// Which jobs have ranks on the GPUs that depend on each part, with one rank's route to it.
// $moments gives, by job id, when its placement is read.
UNWIND $parts AS name
MATCH (part:Part {cluster: $cluster, name: name})
CALL (part) {
  WITH part WHERE part:Gpu OR part:Host
  RETURN part AS place, [part.name] AS route
  UNION
  MATCH (part:Host)-[:CONTAINS]->(gpu:Gpu)
  RETURN gpu AS place, [gpu.name, part.name] AS route
  UNION
  MATCH (part:Rack|Disk|NvSwitch|Storage)-[holds:CONTAINS|MOUNTS]-(host:Host)-[:CONTAINS]->(gpu:Gpu)
  WHERE coalesce(holds.from, $at) <= $at AND (holds.until IS NULL OR holds.until > $at)
  RETURN gpu AS place, [gpu.name, host.name, part.name] AS route
  UNION
  MATCH (part:NvlinkDomain)<-[member:MEMBER_OF]-(gpu:Gpu)
  WHERE member.from <= $at AND (member.until IS NULL OR member.until > $at)
  RETURN gpu AS place, [gpu.name, part.name] AS route
}
MATCH (place)<-[on:RUNS_ON|PLACED_ON]-(rank:Rank)
WITH name, route, rank, on, $moments[rank.job] AS moment
WHERE on.from <= moment AND (on.until IS NULL OR on.until > moment)
WITH name, rank, route ORDER BY rank.rank
RETURN name AS part, rank.job AS job, collect(rank.rank) AS ranks,
       head(collect([rank.name] + route)) AS route
