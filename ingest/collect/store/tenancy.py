"""Jobs, from the labels that say who holds each GPU: `hpc_job`, `pod` and their like.

Labels say when a job held which GPUs, but not how it ended.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise

from graphsvc.ingest.collect.store.api import Row
from graphsvc.ingest.collect.store.directory import Directory, Period, Pod
from graphsvc.ingest.metrics.labels import TENANT_LABELS, job_of, part_of_kind, pod_of
from graphsvc.model.records import Allocation, JobRecord, JobStatus

HAS_TENANT = re.compile(f'"(?:{"|".join(TENANT_LABELS)})"'.encode())

_Gpu = tuple[str, int]  # its host and its index
_ALREADY = -math.inf  # the start of what was there when we first looked
_GATHERING_S = 300.0  # a job's pods start within this; a GPU that joins later means a restart
_PHASE_LAG_S = 300.0


@dataclass(slots=True)
class _Stay:
    """One job on one GPU. It lasts while the GPU is silent, since a lost GPU is still the job's."""

    gpu: _Gpu
    pod: Pod | None
    start: float
    last: float


class Tenancy:
    """`lingers_s` is how long after its last sample a series is still in the answers."""

    def __init__(self, directory: Directory, step_s: float, lingers_s: float) -> None:
        self._directory, self._step_s = directory, step_s
        self._lingers_s = max(0.0, lingers_s - step_s) // step_s * step_s
        self._stays: defaultdict[str, defaultdict[_Gpu, list[_Stay]]] = defaultdict(
            lambda: defaultdict(list)
        )
        self._heard: dict[_Gpu, float] = {}  # when each last reported, under whatever labels
        self._failed: set[tuple[str, float]] = set()
        self._asked: set[tuple[str, float]] = set()  # the attempts whose ends have been looked up
        self._records: list[JobRecord] = []

    def __bool__(self) -> bool:
        return bool(self._stays)

    def add(self, rows: Iterable[Row]) -> None:
        """The series of one metric that every GPU has, from where the last rows ended."""
        runs = []
        for row in rows:
            part = part_of_kind("gpu", row.labels)
            if part and part.owner and part.local:
                gpu = self._directory.host(part.owner), int(part.local)
                job = self._directory.job(row.labels)
                pod = None if job_of(row.labels) else pod_of(row.labels)
                runs += [(job, _Stay(gpu, pod, *run)) for run in self._runs(row)]
        for job, run in sorted(runs, key=lambda each: (each[1].start, not each[0])):
            heard = self._heard.get(run.gpu)
            self._heard[run.gpu] = max(run.last, heard or 0)
            if not job:
                continue
            stays = self._stays[job][run.gpu]
            if stays and (run.start <= stays[-1].last + self._step_s or heard == stays[-1].last):
                stays[-1].last = max(stays[-1].last, run.last)
            else:
                run.start = _ALREADY if heard is None else run.start
                stays.append(run)

    def jobs(self, since: float, now: float) -> list[JobRecord]:
        """Those seen since then. Unchanged, the list is the same one as before."""
        records = []
        for job, by_gpu in list(self._stays.items()):
            stays = [stay for each in by_gpu.values() for stay in each]
            if max(stay.last for stay in stays) < since:
                del self._stays[job]
            else:
                attempts = self._attempts(job, stays, now)
                records += [each for each in attempts if (each.end or now) >= since]
        self._asked = {each for each in self._asked if each[0] in self._stays}
        self._failed = {each for each in self._failed if each[0] in self._stays}
        if records != self._records:
            self._records = records
        return self._records

    def _runs(self, row: Row) -> list[tuple[float, float]]:
        start, end = row.points[0][0], row.last
        if end - start < (len(row.points) - 0.5) * self._step_s:
            return [(start, end)]
        runs = groupby(enumerate(row.points), lambda at: round(at[1][0] / self._step_s) - at[0])
        return [(run[0], run[-1]) for _, each in runs if (run := [at[1][0] for at in each])]

    def _attempts(self, job: str, stays: list[_Stay], now: float) -> Iterator[JobRecord]:
        starts: list[float] = []
        for start in sorted({stay.start for stay in stays}):
            if not starts or start > starts[-1] + _GATHERING_S:
                starts.append(start)
        for start, restart in pairwise([*starts, math.inf]):
            own = [
                stay
                for stay in stays
                if stay.start < restart and (stay.start >= start or self._left(stay) > start)
            ]
            last = max(own, key=lambda stay: stay.last)
            end: float | None = min(restart, max(self._left(last), start + self._step_s))
            # A job whose GPUs have all fallen silent may still be running.
            if restart == math.inf and all(self._heard[stay.gpu] <= last.last for stay in own):
                end = None
            status: JobStatus = "ended" if restart == math.inf else "requeued"
            if end is None:
                status = "running"
            elif self._has_failed((job, start), own, end, now):
                status = "failed"
            known_start = None if start == _ALREADY else start
            yield JobRecord(job, status, known_start, end, _allocations(own), scheduler="")

    def _left(self, stay: _Stay) -> float:
        return stay.last - self._lingers_s + self._step_s

    def _has_failed(
        self, attempt: tuple[str, float], stays: list[_Stay], end: float, now: float
    ) -> bool:
        if attempt not in self._asked:
            pods = {stay.pod for stay in stays if stay.pod}
            if self._directory.has_failed(pods, Period(end, min(now, end + _PHASE_LAG_S))):
                self._failed.add(attempt)
            if attempt in self._failed or now >= end + _PHASE_LAG_S:
                self._asked.add(attempt)
        return attempt in self._failed


def _allocations(stays: list[_Stay]) -> tuple[Allocation, ...]:
    return tuple(
        Allocation(host, indexes, len(indexes))
        for host, gpus in groupby(sorted({stay.gpu for stay in stays}), lambda gpu: gpu[0])
        if (indexes := tuple(index for _, index in gpus))
    )
