// Replaces the measurement of power.
MERGE (power:Fleet {cluster: $cluster, name: 'power'})
SET power.reading = $reading
