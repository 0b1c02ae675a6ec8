// What changed in a period, newest first. A `from` of 0 was there from the start, and is no change.
CALL () {
  WITH 1 AS asked WHERE any(kind IN $kinds WHERE kind STARTS WITH 'cable')
  MATCH (link:Link {cluster: $cluster}) WHERE link.name IS NOT NULL
  MATCH (link)<-[plug:PLUGGED_INTO]-()
  WHERE plug.from >= $since OR plug.until >= $since OR link.missing_since >= $since
  UNWIND [[plug.from, 'cable_plugged', 'was plugged in'],
          [plug.until, 'cable_unplugged', 'was unplugged'],
          [link.missing_since, 'cable_missing', 'is no longer listed']] AS change
  RETURN link.name AS subject, change
  UNION
  WITH 1 AS asked WHERE any(kind IN $kinds WHERE kind STARTS WITH 'device')
  MATCH (device:Device {cluster: $cluster}) WHERE device.name IS NOT NULL
  MATCH (device)-[stay:INSTALLED_IN]->(place) WHERE stay.from >= $since OR stay.until >= $since
  UNWIND [[stay.from, 'device_installed', 'now holds ' + device.id],
          [stay.until, 'device_removed', 'no longer holds ' + device.id]] AS change
  RETURN place.name AS subject, change
  UNION
  MATCH (attempt:Attempt {cluster: $cluster}) WHERE attempt.name IS NOT NULL
    AND attempt.status <> 'pending' AND (attempt.from >= $since OR attempt.until >= $since)
  UNWIND [[attempt.from, 'job_started', 'started on ' + coalesce(attempt.gpus, 0) + ' GPUs'],
          [attempt.until, 'job_ended', 'ended: ' + attempt.status]] AS change
  RETURN 'job/' + attempt.job AS subject, change
  UNION
  WITH 1 AS asked WHERE any(kind IN $kinds WHERE kind STARTS WITH 'finding')
  MATCH (finding:Finding {cluster: $cluster}) WHERE finding.name IS NOT NULL
    AND finding.role <> 'symptom' AND (finding.from >= $since OR finding.until >= $since)
  UNWIND [[CASE WHEN finding.onset_seen THEN finding.from END, 'finding_opened', finding.text],
          [finding.until, 'finding_closed', 'over: ' + finding.text]] AS change
  RETURN finding.part AS subject, change
  UNION
  WITH 1 AS asked WHERE 'event' IN $kinds
  MATCH (event:Event {cluster: $cluster}) WHERE event.name IS NOT NULL AND event.time >= $since
    AND NOT event.kind STARTS WITH 'checkpoint'
  RETURN event.part AS subject, [event.time, 'event', event.caption + ': ' + event.text] AS change
  UNION
  MATCH (incident:Incident {cluster: $cluster}) WHERE incident.name IS NOT NULL
  UNWIND [[coalesce(incident.from, incident.opened), 'incident_opened', incident.summary],
          [incident.until, 'incident_resolved', 'over: ' + incident.summary]] AS change
  RETURN incident.name AS subject, change
}
WITH subject, change WHERE change[0] > 0 AND $since <= change[0] <= $until AND change[1] IN $kinds
RETURN change[0] AS time, change[1] AS kind, subject, change[2] AS text
ORDER BY time DESC, subject LIMIT $limit
