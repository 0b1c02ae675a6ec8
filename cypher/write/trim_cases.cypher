// Deletes the recordings that no incident refers to, and the oldest unjudged ones past a budget.
CALL () {
  MATCH (kept:Fleet {cluster: $cluster}) WHERE kept.name STARTS WITH 'case/'
  RETURN kept.name AS name, kept, null AS incident
  UNION ALL
  MATCH (incident:Incident {cluster: $cluster})
  WHERE incident.name IS NOT NULL AND incident.case IS NOT NULL
  RETURN incident.case AS name, null AS kept, incident
}
WITH name, head(collect(kept)) AS kept, count(incident) AS used, count(incident.judgement) AS judged
WHERE kept IS NOT NULL AND judged = 0
WITH kept, used ORDER BY kept.at DESC
WITH collect(CASE WHEN used > 0 THEN kept END) AS newest, collect(CASE WHEN used = 0 THEN kept END) AS unused
WITH newest, unused, reduce(sum = {bytes: 0, fit: 0}, each IN newest[..$most] | {
  bytes: sum.bytes + each.bytes,
  fit: sum.fit + CASE WHEN sum.bytes + each.bytes <= $bytes THEN 1 ELSE 0 END
}).fit AS fit
UNWIND unused + newest[fit..] AS old
DELETE old
