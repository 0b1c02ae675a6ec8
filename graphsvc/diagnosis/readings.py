"""The few questions that a diagnosis asks of the samples, once it knows where to look."""

from collections.abc import Sequence

from graphsvc.model.findings import Finding
from graphsvc.scoring.numerics.corruption import lines_up_with
from graphsvc.scoring.observations import Observations
from graphsvc.scoring.partitioning import beside
from graphsvc.scoring.stats.shifts import quantile

_FEWEST_SLOTS = 12


class Readings:
    """Each answer is plain JSON, so that it can be recorded."""

    def __init__(self, seen: Observations) -> None:
        self._seen = seen

    def parts_with(self, signal: str) -> int:
        series = self._seen.series(signal)
        return len(series.parts) if series else 0

    def reporting(self, signal: str, parts: Sequence[str]) -> list[str]:
        return beside(self._seen, [signal], _reporting, signal, parts)

    def traffic_kept(self, ends: Sequence[str]) -> dict[str, float]:
        """What each cable end sends now, over what it sent when the data began."""
        sent = self._seen.matrix("sent_bytes", ends)
        if sent is None or sent.shape[1] < _FEWEST_SLOTS:
            return {}
        before, after = sent[:, : sent.shape[1] // 5], sent[:, -3:]
        return {
            end: quantile(after[row]) / quantile(before[row])
            for row, end in enumerate(ends)
            if quantile(before[row]) > 0
        }

    def in_step(self, finding: Finding, job: str, gpu: str, signal: str) -> float | None:
        """How a periodic finding's bad steps line up with a signal of a GPU, from -1 to 1."""
        values = self._seen.matrix(signal, [gpu])
        if values is None:
            return None
        return lines_up_with(finding, self._seen.steps[job], self._seen.times, values[0])

    def times_each_rank(self, job: str) -> bool:
        return "compute_time_s" in self._seen.steps.get(job, ())


def _reporting(seen: Observations, signal: str, parts: Sequence[str]) -> list[str]:
    return [part for part in parts if seen.recent(signal, part) is not None]
