// Each current cable, with the ports and NICs at its ends.
MATCH (link:Link {cluster: $cluster}) WHERE link.name IS NOT NULL AND link.until IS NULL
RETURN link.name AS link,
  [(end)-[plug:PLUGGED_INTO]->(link) WHERE plug.until IS NULL | end.name] AS ends
