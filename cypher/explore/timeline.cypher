// What came first? Jobs, causes, harm and logged errors, in order, up to the newest diagnosis.
WITH '' AS cluster,  // a cluster's name, or '' for all
     2 AS hours
MATCH (c:Cluster) WHERE cluster IN ['', c.name]
CALL (c) {
  MATCH (finding:Finding {cluster: c.name}) WHERE finding.name IS NOT NULL
    AND finding.role IN ['cause', 'harm'] AND finding.onset_seen
  RETURN finding.from AS at, finding.part AS part, finding.text AS what
  UNION
  MATCH (event:Event {cluster: c.name}) WHERE event.name IS NOT NULL
    AND NOT event.kind STARTS WITH 'checkpoint'
  RETURN event.time AS at, event.part AS part, event.caption + ': ' + event.text AS what
  UNION
  MATCH (attempt:Attempt {cluster: c.name}) WHERE attempt.name IS NOT NULL
  UNWIND [[attempt.from, 'started'], [attempt.until, 'ended: ' + attempt.status]] AS change
  RETURN change[0] AS at, 'job/' + attempt.job AS part, change[1] AS what
}
WITH c, at, part, what WHERE at > 0 AND at >= c.at - hours * 3600
WITH c, at, part, what ORDER BY at DESC LIMIT 1000
RETURN c.name AS cluster, toString(datetime({epochSeconds: toInteger(at)})) AS time, part, what
ORDER BY cluster, at, part
