"""Where a Neo4j is. It is apart from the driver, so that a server can start while that imports."""

from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Address:
    uri: str
    user: str = "neo4j"
    password: str = field(default="", repr=False)
    browser: str = ""
    database: str = "neo4j"
