// Whether any cable of the cluster is known.
RETURN EXISTS { MATCH (link:Link {cluster: $cluster}) WHERE link.name IS NOT NULL } AS known
