// The hardware that has been blamed, open incidents and resolved ones alike, by what it has cost.
WITH '' AS cluster  // a cluster's name, or '' for all
MATCH (c:Cluster) WHERE cluster IN ['', c.name]
MATCH (incident:Incident {cluster: c.name, blame: 'hardware'})
USING INDEX incident:Incident(cluster, name)
WHERE incident.name IS NOT NULL
RETURN c.name AS cluster, incident.root AS part, count(*) AS incidents,
       collect(DISTINCT incident.kind) AS kinds, sum(incident.gpu_hours_lost) AS gpu_hours_lost,
       CASE WHEN max(incident.last_seen) > 0
            THEN toString(datetime({epochSeconds: toInteger(max(incident.last_seen))})) END AS last_seen
ORDER BY gpu_hours_lost DESC LIMIT 200
