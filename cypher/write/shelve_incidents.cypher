// Before a snapshot is replaced, sets aside the incidents that people have added to.
MATCH (incident:Incident {cluster: $cluster})
WHERE incident.name IS NOT NULL
  AND (incident.last_deed IS NOT NULL OR size(incident.notes) > 0
       OR incident.acknowledged_by IS NOT NULL OR incident.silenced_by IS NOT NULL)
SET incident:Fleet, incident.name = 'shelved/' + incident.id
REMOVE incident:Incident
