"""What differs between two jobs, with the likeliest reason for the slower one's pace first.

The weights order the reasons by how directly each is known to cost time. They are no probabilities.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from graphsvc.faults.unknown import UNEXPLAINED
from graphsvc.fleet.runs import JobRun
from graphsvc.model import names

_ALIKE = 1.05
_SHOWN = 5
_SETUP = {
    "model": ("GPU model", 0.85),
    "driver": ("driver", 0.45),
    "nic_firmware": ("NIC firmware", 0.35),
    "firmware": ("GPU firmware", 0.3),
}
_NEVER_KNOWN = "the code, the data, the versions of NCCL and the framework, and the environment"

Topic = Literal["fault", "settings", "versions", "placement", "hosts"]


@dataclass(frozen=True, slots=True)
class Difference:
    topic: Topic
    text: str
    weight: float


@dataclass(frozen=True, slots=True)
class Comparison:
    jobs: tuple[str, str]
    step_time_s: tuple[float | None, float | None]
    slower: str | None
    verdict: str
    differences: list[Difference]
    same: list[str]
    unknown: list[str]


class _Sides:
    def __init__(self, fast: JobRun, slow: JobRun) -> None:
        self.fast, self.slow = fast, slow
        self.same: list[str] = []
        self.unknown: list[str] = []

    def name(self, run: JobRun) -> str:
        return run.id if self.fast.cluster == self.slow.cluster else f"{run.id} of {run.cluster}"

    def contrast(
        self, topic: Topic, what: str, values: Iterable[object], weight: float
    ) -> Iterator[Difference]:
        """`values` are the fast job's and the slow one's. An empty one is not known."""
        fast, slow = values
        lacking = [self.name(r) for r, v in ((self.fast, fast), (self.slow, slow)) if not v]
        if lacking:
            self.unknown.append(what if len(lacking) == 2 else f"{what} of {lacking[0]}")
        elif fast == slow:
            self.same.append(what)
        else:
            text = f"{what}: {slow} in {self.name(self.slow)}, {fast} in {self.name(self.fast)}"
            yield Difference(topic, text, weight)

    @property
    def both(self) -> tuple[JobRun, JobRun]:
        return self.fast, self.slow


def compare_jobs(first: JobRun, second: JobRun) -> Comparison:
    paces = first.step_time_s, second.step_time_s
    is_first_slower = bool(paces[0] and paces[1] and paces[0] > paces[1])
    sides = _Sides(second, first) if is_first_slower else _Sides(first, second)
    fast, slow = sides.both
    ratio = slow.step_time_s / fast.step_time_s if fast.step_time_s and slow.step_time_s else None
    found = (*_faults(sides), *_settings(sides, ratio), *_versions(sides), *_placement(sides))
    differences = sorted(found, key=lambda each: -each.weight)
    if ratio is None:
        lacking = " or ".join(sides.name(run) for run in sides.both if not run.step_time_s)
        verdict = f"No step time is kept of job {lacking}, so neither is known to be slower."
    else:
        times = f"{slow.step_time_s:.3g} s against {fast.step_time_s:.3g} s"
        verdict = (
            f"A step of job {sides.name(slow)} takes {ratio:.2f} times as long as one of "
            f"{sides.name(fast)}: {times}."
            if ratio >= _ALIKE
            else f"Their steps take as long, within 5%: {times}."
        )
    slower = sides.name(slow) if ratio and ratio >= _ALIKE else None
    jobs, unknown = (sides.name(first), sides.name(second)), [*sides.unknown, _NEVER_KNOWN]
    return Comparison(jobs, paces, slower, verdict, differences, sides.same, unknown)


def _faults(sides: _Sides) -> Iterator[Difference]:
    """What the faster job suffered too, or alone, is no reason for the other's pace."""
    shared = {(each["root"], each["kind"]) for each in sides.fast.incidents}
    for run in sides.both:
        for incident in run.incidents:
            explains = run is sides.slow and (incident["root"], incident["kind"]) not in shared
            slowed = incident["state"] == "slow" or (incident["slowdown"] or 0) >= _ALIKE
            # That it slowed for no known reason is a fact, but no reason.
            is_reason = explains and slowed and incident["kind"] != UNEXPLAINED.kind
            weight = 0.5 + 0.5 * incident["confidence"] if is_reason else 0.1
            text = f"an incident of {sides.name(run)}: {incident['summary']}"
            yield Difference("fault", text, round(weight, 2))
    blamed = {names.owner_of(each["root"]) for each in sides.slow.incidents}
    harmless = {(each["part"], each["kind"]) for each in sides.fast.findings}
    signs = [
        each
        for each in sides.slow.findings
        if names.owner_of(each["part"]) not in blamed
        and (each["part"], each["kind"]) not in harmless
    ]
    for sign in signs[:3]:
        text = f"{sign['part']}, while {sides.name(sides.slow)} ran: {sign['text']}"
        yield Difference("fault", text, 0.55)


def _settings(sides: _Sides, ratio: float | None) -> Iterator[Difference]:
    fast, slow = sides.both

    def of_ranks(key: str) -> list[set[object]]:
        return [{rank[key] for rank in run.ranks} - {None} for run in sides.both]

    def fits(growth: float) -> float:
        """More work for each GPU is the reason if it is about as much more as the time."""
        return 0.15 if growth <= 1 else 0.9 if ratio and growth**1.25 >= ratio else 0.6

    batches = [run.facts["batch_size"] for run in sides.both]
    growth = batches[1] / batches[0] if all(batches) else 1.0
    growth *= fast.gpus / slow.gpus if fast.gpus and slow.gpus else 1.0
    if all(batches) and 1 / _ALIKE < batches[1] / batches[0] < _ALIKE:
        batches[1] = batches[0]  # one that is counted in tokens differs a little each time
    yield from sides.contrast(
        "settings", "batch size", (b and f"{b:,.0f}" for b in batches), fits(growth)
    )
    # More GPUs have more to exchange.
    gpus = (fast.gpus, slow.gpus)
    yield from sides.contrast("settings", "GPUs", gpus, max(fits(growth), 0.4))

    transports = of_ranks("transport")
    weight = 0.95 if "tcp" in transports[1] - transports[0] else 0.1
    yield from sides.contrast("settings", "NCCL's transport", map(_listed, transports), weight)
    direct = [{"on" if value else "off" for value in each} for each in of_ranks("gpudirect")]
    weight = 0.85 if "off" in direct[1] - direct[0] else 0.1
    yield from sides.contrast("settings", "GPUDirect", map(_listed, direct), weight)
    yield from sides.contrast("settings", "pipeline stages", map(len, of_ranks("stage")), 0.6)
    for what, key, weight in (("job name", "title", 0.25), ("partition", "partition", 0.2)):
        yield from sides.contrast("settings", what, (r.facts[key] for r in sides.both), weight)
    old, new = (run.checkpoint_s for run in sides.both)
    new = old if old and new and 1 / 1.25 < new / old < 1.25 else new
    costs = (each and f"{each:.1f} s" for each in (old, new))
    yield from sides.contrast("settings", "time for a checkpoint", costs, 0.2)


def _versions(sides: _Sides) -> Iterator[Difference]:
    for key, (what, weight) in _SETUP.items():
        values = ({(host["setup"] or {}).get(key) for host in run.hosts} for run in sides.both)
        yield from sides.contrast("versions", what, map(_listed, values), weight)


def _placement(sides: _Sides) -> Iterator[Difference]:
    def spread(run: JobRun, key: str) -> int:
        """Hosts on the same leaves reach each other without a spine."""
        places = Counter(
            frozenset(value) if isinstance(value, list) else value
            for value in (host.get(key) or (host["setup"] or {}).get(key) for host in run.hosts)
        )
        return 0 if None in places else len(places)

    for what, key, weight in (
        ("buildings spanned", "building", 0.8),
        ("NVLink domains spanned", "domain", 0.6),
        ("groups of leaves spanned", "leaves", 0.5),
        ("racks spanned", "rack", 0.22),
    ):
        fast, slow = (spread(run, key) for run in sides.both)
        yield from sides.contrast("placement", what, (fast, slow), weight if slow > fast else 0.05)
    before, after = ({host["name"] for host in run.hosts} for run in sides.both)
    if before and after and (own := after - before):
        text = (
            f"hosts of {sides.name(sides.slow)} alone: {_listed(own)} ({len(own)} of {len(after)})"
        )
        yield Difference("hosts", text, 0.28)
    else:
        yield from sides.contrast("hosts", "hosts", (len(before), len(after)), 0.05)


def _listed(values: Iterable[object]) -> str:
    known = sorted(str(value) for value in values if value is not None)
    more = f" and {len(known) - _SHOWN} more" if len(known) > _SHOWN else ""
    return ", ".join(known[:_SHOWN]) + more
