// What is wrong now? The open incidents, the most costly first.
WITH '' AS cluster  // a cluster's name, or '' for all
MATCH (c:Cluster) WHERE cluster IN ['', c.name]
MATCH (incident:Incident {cluster: c.name, status: 'open'})
USING INDEX incident:Incident(cluster, name)
WHERE incident.name IS NOT NULL
RETURN c.name AS cluster, incident.summary AS summary, incident.root AS root,
       incident.confidence AS confidence, incident.gpu_hours_lost AS gpu_hours_lost,
       CASE WHEN incident.from > 0
            THEN toString(datetime({epochSeconds: toInteger(incident.from)})) END AS since
ORDER BY gpu_hours_lost DESC LIMIT 200
