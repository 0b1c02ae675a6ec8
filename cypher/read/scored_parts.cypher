// The parts that carry a score now.
MATCH (part:Part {cluster: $cluster}) WHERE part.name IS NOT NULL
  AND part.anomaly_score IS NOT NULL AND NOT part:Link
RETURN collect(part.name) AS names
