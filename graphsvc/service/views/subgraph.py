"""The statement that shows an incident in Neo4j Browser. A link cannot carry parameters."""

import re
from collections.abc import Sequence

from graphsvc.cypher import statement

_SAFE = re.compile(r"[\w /:.+=@,-]")


def subgraph_cypher(cluster: str, incident_id: str, path: Sequence[str]) -> str:
    values = {
        "cluster": _text(cluster),
        "id": _text(incident_id),
        "path": f"[{', '.join(map(_text, path))}]",
    }
    return re.sub(r"\$(\w+)", lambda found: values[found[1]], statement("read/view_subgraph"))


def _text(value: str) -> str:
    """Neo4j expands \\u escapes before it finds a string's end, so quotes get plain ones."""
    return "'" + "".join(map(_escaped, value)) + "'"


def _escaped(character: str) -> str:
    if character in "\\'\"":
        return "\\" + character
    plain = _SAFE.match(character) or ord(character) > 0xFFFF
    return character if plain else f"\\u{ord(character):04x}"
