// How the incidents opened since a time were judged, by the kind that graphsvc diagnosed.
MATCH (incident:Incident {cluster: $cluster})
WHERE incident.name IS NOT NULL AND ($since IS NULL OR incident.opened >= $since)
WITH coalesce(incident.judged_kind, incident.kind) AS kind, collect(incident.judgement) AS said,
     count(*) AS incidents
RETURN kind, size([each IN said WHERE each = 'confirmed']) AS confirmed,
       size([each IN said WHERE each = 'corrected']) AS corrected,
       size([each IN said WHERE each = 'rejected']) AS rejected, incidents - size(said) AS unjudged
ORDER BY size(said) DESC, incidents DESC, kind
