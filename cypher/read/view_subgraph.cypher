// An incident, the path from its job to its cause, and the findings along that path.
MATCH (incident:Incident {cluster: $cluster, name: 'incident/' + $id})
MATCH (part:Part {cluster: $cluster}) WHERE part.name IN $path
WITH incident, collect(part) AS parts
UNWIND parts AS part
RETURN part, [step = (part)-->(next) WHERE next IN parts | step] AS steps,
  [verdict = (incident)-[:CAUSED_BY|HARMS]->(part) | verdict] AS verdicts,
  COLLECT {
    MATCH sign = (incident)-[:EXPLAINS]->(:Finding {role: 'cause'})-[:ABOUT]->()-[:PLUGGED_INTO]->{0,1}(part)
    RETURN sign LIMIT 5
  } AS signs
