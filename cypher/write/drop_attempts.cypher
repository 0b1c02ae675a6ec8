// Removes attempts that stood in for a job until its scheduler was heard from.
UNWIND $rows AS name
MATCH (attempt:Attempt {cluster: $cluster, name: name})
DETACH DELETE attempt
