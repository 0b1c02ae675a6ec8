"""Chooses the cluster that a question is about, where none is named."""

from graphsvc.assistant.reading.subjects import find_subjects
from graphsvc.graph.database import Database
from graphsvc.model.errors import NotFoundError
from graphsvc.service.views import Views

_MOST_TRIED = 12


def choose_cluster(database: Database, question: str = "") -> tuple[str, list[str]]:
    """The last diagnosed of those that hold what is asked about; and the other clusters."""
    stored = [row["name"] for row in database.read("read/clusters_by_use") if row["name"]]
    if not stored:
        raise NotFoundError("there is no cluster yet: run `graphsvc diagnose` or `graphsvc serve`")
    chosen = stored[0]
    for name in stored[:_MOST_TRIED] if question and stored[1:] else ():
        subjects = find_subjects(Views(database, name), question)
        if subjects.found or not subjects.missing:
            chosen = name
            break
    return chosen, [name for name in stored if name != chosen]
