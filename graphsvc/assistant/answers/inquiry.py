"""One question being answered, and the look-ups that several topics share."""

from dataclasses import dataclass
from functools import cached_property

from graphsvc.assistant.answer import Asker
from graphsvc.assistant.reading.question import Question
from graphsvc.assistant.reading.subjects import MOST_SUBJECTS
from graphsvc.assistant.voice import Voice
from graphsvc.model import names
from graphsvc.model.kinds import HARMED_STATES
from graphsvc.service.config import Config
from graphsvc.service.paging import LARGEST_PAGE
from graphsvc.service.views import Job, Overview, StoredIncident, Views


@dataclass
class Inquiry:
    views: Views
    question: Question
    config: Config
    asker: Asker

    @property
    def say(self) -> Voice:
        return self.question.voice

    @property
    def subjects(self) -> list[str]:
        return self.question.subjects.found[:MOST_SUBJECTS]

    @cached_property
    def overview(self) -> Overview:
        return self.views.overview()

    @cached_property
    def jobs(self) -> list[Job]:
        """The worst first. In a snapshot, those that have ended matter too."""
        if self.overview.mode == "live":
            return self.overview.jobs
        listed = self.views.jobs(first=LARGEST_PAGE).items
        return sorted(listed, key=lambda job: job.state not in HARMED_STATES)

    @property
    def span(self) -> tuple[float | None, float | None]:
        period = self.question.period
        return (period.since, period.until) if period else (None, None)

    def incidents(self, subject: str | None = None, *, ever: bool = False) -> list[StoredIncident]:
        """Of one subject, or else of all, or else of the cluster."""
        if not (about := [subject] if subject else self.subjects):
            return self.of_the_cluster(ever=ever)
        found = {i.id: i for each in about for i in incidents_about(self.views, each)}
        return self._in_time(list(found.values()), ever)

    def of_the_cluster(self, *, ever: bool = False) -> list[StoredIncident]:
        since, until = self.span
        if not (ever or self.question.period):
            return self.overview.incidents
        listed = self.views.incidents(since=since, until=until, first=LARGEST_PAGE)
        return self._in_time(listed.items, ever)

    def _in_time(self, found: list[StoredIncident], ever: bool) -> list[StoredIncident]:
        """Those in the question's period; without one, the open ones unless `ever`."""
        if period := self.question.period:
            found = [each for each in found if period.overlaps(each.since, each.until)]
        elif not ever:
            found = [each for each in found if each.status == "open"]
        return sorted(found, key=lambda each: (each.status != "open", -each.gpu_hours_lost))


def incidents_about(views: Views, subject: str) -> list[StoredIncident]:
    """A rank and its GPU share their blame, since either may be named as the root."""
    kind = names.kind_of(subject)
    if kind == "incident":
        return [views.incident(names.id_of(subject))]
    found = {each.id: each for each in views.incidents_of([subject])[subject]}
    if kind in ("host", "gpu", "rank"):
        near = {each.part.name for each in views.neighbours([subject])[subject]}
        for each in views.incidents(status="open", first=LARGEST_PAGE).items:
            left = each.recovery.exclude_hosts if each.recovery else []
            on_host = kind == "host" and names.id_of(subject) in left
            shared = each.root in near and names.kind_of(each.root) in ("gpu", "rank")
            if shared or (on_host and each.root.startswith("rank/")):
                found[each.id] = each
    return list(found.values())
