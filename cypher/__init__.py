"""Whole Cypher statements, one to a file, that paste into Neo4j Browser."""

from functools import cache
from importlib.resources import files


@cache
def statement(name: str) -> str:
    """The text of a statement, named like `walk/shared_cause`."""
    return files(__name__).joinpath(f"{name}.cypher").read_text(encoding="utf-8")


def names_in(folder: str) -> list[str]:
    entries = files(__name__).joinpath(folder).iterdir()
    return sorted(
        f"{folder}/{entry.name.removesuffix('.cypher')}"
        for entry in entries
        if entry.name.endswith(".cypher")
    )
