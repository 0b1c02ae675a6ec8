"""Lets into the flow all that it can take, and puts the rest in quarantine."""

import logging
from collections import defaultdict
from dataclasses import replace

from graphsvc.ingest.storable import Screen, only_pieces, pieces_of, refusal
from graphsvc.model.records import Records
from graphsvc.service.culprits import cause_of, drain, without_culprits
from graphsvc.service.flow import Flow
from graphsvc.service.intake.quarantine import Quarantine

log = logging.getLogger(__name__)

RETRIED = "retry/"  # before the name of a source, for what comes back from quarantine
# Finding a culprit is slow, so for this long the same is refused without a search.
_HELD_S = 6 * 3600.0
_STEPS_HELD_S = 600.0  # a job's later steps may well be sound


class Screening:
    def __init__(self, quarantine: Quarantine) -> None:
        self._quarantine = quarantine
        self._screens: defaultdict[str, Screen] = defaultdict(Screen)
        self._steps_lost: dict[str, float] = {}  # by job, when last

    def sift(self, source: str, records: Records, now: float) -> Records:
        """Any thread may call it, for a source of its own."""
        kept, refused = self._screens[source].sift(records)
        for each in refused:
            self._quarantine.add(source.removeprefix(RETRIED), each, now)
            self._steps_lost |= {table.job: now for table in each.records.steps}
        return kept

    def passing(self, source: str, records: Records) -> Records:
        """For what the source will say again, and is put in quarantine then."""
        return self._screens[source].sift(records)[0]

    def ingest(self, flow: Flow, unfed: dict[str, Records], now: float) -> None:
        """Empties `unfed`. After an outage, what the flow has yet to take is still in it."""
        for source, _ in drain(unfed, lambda sources: _ingest(flow, sources, now)):
            self._ingest_the_rest(flow, source, unfed[source], now)
            del unfed[source]

    def set_aside(self, source: str, records: Records, error: Exception, now: float) -> None:
        log.error("what %s said cannot be used", source, exc_info=error)
        if pieces := pieces_of(records):
            refused = refusal(records, pieces, cause_of(error))
            self._quarantine.add(source.removeprefix(RETRIED), refused, now)
            self._steps_lost |= {table.job: now for table in records.steps}

    def jobs_with_lost_steps(self, since: float) -> set[str]:
        self._steps_lost = {job: at for job, at in list(self._steps_lost.items()) if at >= since}
        return set(self._steps_lost)

    def release(self) -> None:
        for screen in list(self._screens.values()):
            screen.release()

    def forget(self, source: str) -> None:
        self._screens.pop(source, None)

    def _ingest_the_rest(self, flow: Flow, source: str, records: Records, now: float) -> None:
        """No diagnosis is made between the tries, and the last one has all the sound records."""
        culprits = without_culprits(
            pieces_of(records),
            lambda pieces: _ingest(
                flow,
                {source: replace(only_pieces(records, pieces), problems=records.problems)},
                now,
            ),
        )
        for pieces, error in culprits:
            self.set_aside(source, only_pieces(records, pieces), error, now)
            if len(pieces) == 1:
                seconds = _STEPS_HELD_S if pieces[0].kind == "steps" else _HELD_S
                self._screens[source].hold(pieces[0], cause_of(error), seconds)


def _ingest(flow: Flow, sources: dict[str, Records], now: float) -> None:
    with flow.all_or_nothing():
        for source, records in sources.items():
            flow.feed(source, records)
        flow.ingest(now)
