// Removes what was assumed about an attempt's ranks, to draw them again from better evidence.
UNWIND $rows AS attempt
MATCH (:Job {cluster: $cluster, name: attempt.job})-[:HAS_RANK]->()
      -[r:RUNS_ON|PLACED_ON|SENDS_TO|MEMBER_OF]->()
WHERE r.from = attempt.from
DELETE r
