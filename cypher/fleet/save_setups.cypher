// Opens, completes or closes the stretches of time in which a host had one setup.
UNWIND $setups AS row
MERGE (setup:Fleet {cluster: $cluster, name: row.name})
SET setup:HostSetup, setup += row
