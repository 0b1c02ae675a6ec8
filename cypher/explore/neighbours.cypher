// Draws a part, what it touches, and its open findings.
WITH '' AS cluster,  // a cluster's name, or '' for all
     '' AS part      // such as 'host/n012', or '' for the root of each open incident
MATCH (c:Cluster) WHERE cluster IN ['', c.name]
UNWIND CASE part WHEN '' THEN COLLECT {
  MATCH (incident:Incident {cluster: c.name, status: 'open'}) WHERE incident.name IS NOT NULL
  RETURN incident.root
} ELSE [part] END AS name
MATCH (centre:Part {cluster: c.name, name: name})
RETURN centre, COLLECT {
  MATCH around = (centre)-[touch]-(other:Part|Finding|Incident)
  WHERE touch.until IS NULL AND other.until IS NULL
  RETURN around ORDER BY other:Anomalous DESC, other:Part, other.name LIMIT 40
} AS around
LIMIT 20
