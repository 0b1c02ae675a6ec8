// The clusters' names, the one whose diagnosis was saved last first.
MATCH (c:Cluster)
RETURN c.name AS name ORDER BY coalesce(c.saved, 0) DESC, name
