// Those of some hosts whose every GPU has been scored.
UNWIND $hosts AS name
MATCH (host:Host {cluster: $cluster, name: name})-[:CONTAINS]->(gpu:Gpu)
WITH name, count(gpu) AS gpus, count(gpu.anomaly_score) AS scored WHERE scored = gpus
RETURN name
