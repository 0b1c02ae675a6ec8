// The ledger's GPU-hours and counts by job, incident and period, for the hours that overlap two times.
MATCH (entry:Fleet {cluster: $cluster})
WHERE entry.name STARTS WITH 'entry/' AND entry.hour + 3600 > $since AND entry.hour < $until
WITH entry.job AS job, entry.incident AS id,
     entry.hour - (entry.hour - $origin + $period) % $period AS period,
     min(entry.from) AS from, max(entry.until) AS until, max(entry.gpus) AS gpus,
     sum(entry.productive) AS productive, sum(entry.startup) AS startup,
     sum(entry.checkpoint) AS checkpoint, sum(entry.slowdown) AS slowdown, sum(entry.hang) AS hang,
     sum(entry.restart) AS restart, sum(entry.redone) AS redone, sum(entry.unknown) AS unknown,
     sum(entry.inferred) AS inferred, sum(entry.checkpoints) AS checkpoints,
     sum(entry.restarts) AS restarts, sum(entry.replica_drops) AS replica_drops
OPTIONAL MATCH (incident:Incident {cluster: $cluster, name: 'incident/' + id})
RETURN job, id AS incident, incident.root AS root, incident.kind AS kind, period, from, until, gpus,
       productive, startup, checkpoint, slowdown, hang, restart, redone, unknown,
       inferred, checkpoints, restarts, replica_drops
