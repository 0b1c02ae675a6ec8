// Other jobs that the device now in this place harmed by this kind of fault, wherever it sat then.
MATCH (gpu:Part {cluster: $cluster, name: $gpu})
OPTIONAL MATCH (gpu)<-[now:INSTALLED_IN]-(:Device)-[then:INSTALLED_IN]->(place)
WHERE now.from <= $at AND (now.until IS NULL OR now.until > $at)
WITH gpu, now, collect([place, then.from, then.until]) AS earlier
UNWIND earlier + [[gpu, coalesce(now.from, 0), null]] AS stay
WITH stay[0] AS place, stay[1] AS installed, stay[2] AS removed WHERE place IS NOT NULL
MATCH (place)<-[:CAUSED_BY]-(incident:Incident {kind: $kind})-[:HARMS]->(job:Job)
WHERE installed <= incident.from < coalesce(removed, $at) AND NOT job.id IN $jobs
RETURN DISTINCT job.id AS job
