// An attempt's placement and traffic end when it does.
UNWIND $rows AS attempt
MATCH (:Job {cluster: $cluster, name: attempt.job})-[:HAS_RANK]->()
      -[r:RUNS_ON|PLACED_ON|SENDS_TO|MEMBER_OF]->()
WHERE r.from = attempt.from
SET r.until = attempt.until
