// Parts with the text anywhere in a name or an identifier. It reads the whole cluster.
MATCH (part:Part {cluster: $cluster}) WHERE part.name IS NOT NULL
  AND any(value IN [part.name, part.uuid, part.guid, part.mac, part.serial, part.title, part.user]
                   + coalesce(part.aliases, [])
          WHERE toLower(toStringOrNull(value)) CONTAINS $text)
RETURN part.name AS name, coalesce(part.caption, part.name) AS caption,
  part.anomaly_score AS anomaly_score
ORDER BY size(name), name LIMIT $limit
