// What each host stands in, and what it holds. A GPU is listed with its domain, NICs and ranks.
MATCH (host:Host {cluster: $cluster}) WHERE host.name IS NOT NULL
RETURN host.name AS host,
  COLLECT {
    MATCH (host) (()<-[holds:CONTAINS WHERE holds.until IS NULL]-()){1,2} (place)
    RETURN place.name
  } AS places,
  COLLECT {
    MATCH (host)-[:CONTAINS]->{1,2}(part)
    RETURN [part.name] + [(part)-[tie:MEMBER_OF|USES_NIC|RUNS_ON]-(other)
                          WHERE part:Gpu AND tie.until IS NULL | other.name]
  } AS parts,
  [(host)<-[placed:PLACED_ON]-(rank) WHERE placed.until IS NULL | rank.name] AS ranks
