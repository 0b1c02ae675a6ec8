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

    def narrowed(self, incidents: list[StoredIncident]) -> list[StoredIncident]:
        """Those of the sort that the question names, such as hangs or cables."""
        faults, states = self.question.cues.faults, self.question.cues.states
        return [
            each
            for each in incidents
            if (not faults or each.fault in faults)
            and (not states or any(victim.state in states for victim in each.victims))
        ]

    def incidents(self, subject: str | None = None, *, ever: bool = False) -> list[StoredIncident]:
        """Of one subject, or else of all, or else of the cluster. Those in the question's period;
        without one, the open ones unless `ever`."""
        period, about = self.question.period, [subject] if subject else self.subjects
        if about:
            found = list(
                {i.id: i for each in about for i in incidents_about(self.views, each)}.values()
            )
        elif period:
            since, until = period.since, period.until
            found = self.views.incidents(since=since, until=until, first=LARGEST_PAGE).items
        else:
            found = (
                self.views.incidents(first=LARGEST_PAGE).items if ever else self.overview.incidents
            )
        if period:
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
