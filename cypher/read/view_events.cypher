// The newest events about each part.
UNWIND $keys AS key
MATCH (part:Part {cluster: $cluster, name: key})
CALL (part) {
  MATCH (part)<-[:ABOUT]-(event:Event)
  RETURN event ORDER BY coalesce(event.time, 0) DESC LIMIT $limit
}
RETURN key, key AS part, event.kind AS kind, event.time AS time, event.code AS code,
  event.count AS count, event.text AS text
