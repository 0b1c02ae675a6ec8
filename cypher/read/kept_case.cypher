// The recording of the diagnosis that made a verdict.
MATCH (kept:Fleet {cluster: $cluster, name: $name})
RETURN kept.packed AS packed
