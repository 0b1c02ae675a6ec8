// What changed in a period, newest first. A `from` of 0 was there from the start, and is no change.
// A change is its time, its kind, what it is about, and the messages of that text if it has any.
CALL () {
  WITH 1 AS asked WHERE any(kind IN $kinds WHERE kind STARTS WITH 'cable')
  MATCH (link:Link {cluster: $cluster}) WHERE link.name IS NOT NULL
  MATCH (link)<-[plug:PLUGGED_INTO]-()
  WHERE plug.from >= $since OR plug.until >= $since OR link.missing_since >= $since
  UNWIND [[plug.from, 'cable_plugged', ''],
          [plug.until, 'cable_unplugged', ''],
          [link.missing_since, 'cable_missing', '']] AS change
  RETURN link.name AS subject, change
  UNION
  WITH 1 AS asked WHERE any(kind IN $kinds WHERE kind STARTS WITH 'device')
  MATCH (device:Device {cluster: $cluster}) WHERE device.name IS NOT NULL
  MATCH (device)-[stay:INSTALLED_IN]->(place) WHERE stay.from >= $since OR stay.until >= $since
  UNWIND [[stay.from, 'device_installed', device.id],
          [stay.until, 'device_removed', device.id]] AS change
  RETURN place.name AS subject, change
  UNION
  MATCH (attempt:Attempt {cluster: $cluster}) WHERE attempt.name IS NOT NULL
    AND attempt.status <> 'pending' AND (attempt.from >= $since OR attempt.until >= $since)
  UNWIND [[attempt.from, 'job_started', toString(coalesce(attempt.gpus, 0))],
          [attempt.until, 'job_ended', attempt.status]] AS change
  RETURN 'job/' + attempt.job AS subject, change
  UNION
  WITH 1 AS asked WHERE any(kind IN $kinds WHERE kind STARTS WITH 'finding')
  MATCH (finding:Finding {cluster: $cluster}) WHERE finding.name IS NOT NULL
    AND finding.role <> 'symptom' AND (finding.from >= $since OR finding.until >= $since)
  UNWIND [[CASE WHEN finding.onset_seen THEN finding.from END, 'finding_opened'],
          [finding.until, 'finding_closed']] AS moment
  RETURN finding.part AS subject, moment + [finding.text, finding.messages] AS change
  UNION
  WITH 1 AS asked WHERE 'event' IN $kinds
  MATCH (event:Event {cluster: $cluster}) WHERE event.name IS NOT NULL AND event.time >= $since
    AND NOT event.kind STARTS WITH 'checkpoint'
  RETURN event.part AS subject, [event.time, 'event', event.caption + ': ' + event.text] AS change
  UNION
  MATCH (incident:Incident {cluster: $cluster}) WHERE incident.name IS NOT NULL
  UNWIND [[coalesce(incident.from, incident.opened), 'incident_opened'],
          [incident.until, 'incident_resolved']] AS moment
  RETURN incident.name AS subject, moment + [incident.summary, incident.messages] AS change
}
WITH subject, change WHERE change[0] > 0 AND $since <= change[0] <= $until AND change[1] IN $kinds
RETURN change[0] AS time, change[1] AS kind, subject, change[2] AS what, change[3] AS messages
ORDER BY time DESC, subject LIMIT $limit
