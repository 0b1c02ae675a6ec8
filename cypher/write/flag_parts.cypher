// Shows each part's worst open finding on the part. A null score means that it is not seen now.
UNWIND $parts AS row
MATCH (part:Part {cluster: $cluster, name: row.name})
SET part:Anomalous, part.anomaly_score = row.score, part.anomaly_signal = row.signal,
    part.anomaly_since = row.since
