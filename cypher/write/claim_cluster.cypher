// Takes a name for a cluster, unless it is taken. Returns the mode of whoever has it.
MERGE (c:Cluster {cluster: $cluster, name: $cluster})
SET c.mode = coalesce(c.mode, $mode)
RETURN c.mode AS mode
