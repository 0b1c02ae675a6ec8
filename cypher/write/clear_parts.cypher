// Parts with no open finding score 0 if they are seen; otherwise $score is null, which is unknown.
// A cable has no telemetry of its own: it is seen if one of its ends is.
UNWIND $names AS name
MATCH (part:Part {cluster: $cluster, name: name})
SET part.anomaly_score = $score
REMOVE part:Anomalous, part.anomaly_signal, part.anomaly_since
WITH collect(part) AS parts
UNWIND parts AS part
WITH part WHERE part:Link OR part:Nic OR part:Port
MATCH (part)-[:PLUGGED_INTO]->{0,1}(link:Link) WHERE NOT link:Anomalous
SET link.anomaly_score = CASE WHEN $score IS NOT NULL OR EXISTS {
  (link)<-[plug:PLUGGED_INTO]-(end) WHERE plug.until IS NULL AND end.anomaly_score IS NOT NULL
} THEN 0.0 END
