"""Keeps in the graph what the fleet's reports need after the window has moved on."""

import json
import logging
import math
from collections.abc import Mapping
from dataclasses import replace

from graphsvc.fleet.census import take_census
from graphsvc.fleet.ledger import update_ledger
from graphsvc.fleet.metering import measure_power
from graphsvc.fleet.runs import save_paces
from graphsvc.graph.database import Database, Row
from graphsvc.scoring.observations import Observations
from graphsvc.scoring.partitioning import Task, run
from graphsvc.scoring.score import Scores

log = logging.getLogger(__name__)

_CENSUS_EVERY_S = 600.0
# Power is summed up over the whole window, so a large cluster loses little by a longer interval.
_MANY_METERS, _METERED_EVERY_S = 4096, 115.0


class FleetRecorder:
    def __init__(self, database: Database, cluster: str, *, live: bool) -> None:
        self._database, self._cluster, self._live = database, cluster, live
        self._hosts: list[Row] = []
        self._counted_at = self._metered_at = -math.inf
        self._most_meters = 0

    def record(self, seen: Observations, scores: Scores) -> set[str]:
        """Call it once that moment's diagnosis is saved. Gives the incidents that it booked to."""
        try:
            return self._record(seen, scores)
        except Exception:
            # Accounting must not cost a diagnosis, and the next pass books what this one did not.
            log.exception("the goodput ledger of %s was not updated", self._cluster)
            return set()

    def _record(self, seen: Observations, scores: Scores) -> set[str]:
        database, cluster = self._database, self._cluster
        booked = update_ledger(database, cluster, seen, scores.standings, live=self._live)
        judged = (each for job, each in scores.standings.items() if job not in seen.steady)
        save_paces(database, cluster, judged)
        meters = _meters(scores.coverage)
        if seen.now - self._counted_at >= _CENSUS_EVERY_S or meters > self._most_meters:
            self._hosts = take_census(database, cluster, seen.now)
            self._counted_at, self._most_meters = seen.now, max(meters, self._most_meters)
        if meters < _MANY_METERS or not 0 <= seen.now - self._metered_at < _METERED_EVERY_S:
            metering = Task(measure_power, (self._hosts,), "power", {"jobs": seen.jobs})
            reading = json.dumps(run(replace(seen, as_stored=True), [metering])[0])
            database.write("fleet/save_power", cluster=cluster, reading=reading)
            self._metered_at = seen.now
        return booked


def _meters(coverage: Mapping[str, int]) -> int:
    """More of them than ever before means that hosts have been added."""
    return coverage.get("power", 0) + coverage.get("host_power", 0)
