// The jobs that send through each NIC, with one rank's route to it.
UNWIND $nics AS name
MATCH (nic:Part {cluster: $cluster, name: name})<-[:USES_NIC]-(gpu:Gpu)<-[on:RUNS_ON]-(rank:Rank)
WITH name, gpu, rank, on, $moments[rank.job] AS moment
WHERE on.from <= moment AND (on.until IS NULL OR on.until > moment)
WITH name, rank.job AS job, min([rank.name, gpu.name, name]) AS route
RETURN collect([name, job, route]) AS users
