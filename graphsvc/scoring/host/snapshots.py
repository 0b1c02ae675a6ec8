"""Findings from one look at each host: `nvidia-smi`, `ibv_devinfo`, `ip link` and `kubectl`."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import median_low

import numpy as np

from graphsvc.faults.host_states import SETTINGS, STATES, State
from graphsvc.faults.setup_host import GPU_HELD
from graphsvc.faults.workload import GPU_CONTENTION
from graphsvc.model import names
from graphsvc.model.findings import Event, Finding, FindingFacts
from graphsvc.model.messages import Phrase
from graphsvc.scoring.host.hot_gpus import hot_gpus
from graphsvc.scoring.host.witnesses import Witnesses, data_start
from graphsvc.scoring.job.health import JobStanding
from graphsvc.scoring.observations import Observations
from graphsvc.scoring.partitioning import beside
from graphsvc.scoring.quotes import quoted

_HELD_MIB = 1024
_ONE_SHORT = 7  # no server is built with seven GPUs
_DOWN_ALONE = 0.6

_LOWER = Phrase(
    "setting_is_lower",
    "{setting} is {value}, against {usual} on {other}",
    "{setting}为 {value}，而 {other} 上为 {usual}",
)
_ONE_GPU_SHORT = Phrase("one_gpu_short", "it shows only {value} GPUs", "只显示 {value} 个 GPU")
_HELD = Phrase(
    "gpu_held",
    "it is held by more processes than the other GPUs ({processes}, with {mib:,.0f} MiB of memory)",
    "占用它的进程多于其他 GPU（{processes} 个，共 {mib:,.0f} MiB 显存）",
)


def score_snapshots(seen: Observations, standings: Sequence[JobStanding]) -> list[Finding]:
    witnesses = Witnesses(seen, standings)
    by_kind: dict[str, list[Event]] = defaultdict(list)
    for event in seen.events:
        by_kind[event.kind].append(event)
    findings = list(hot_gpus(witnesses))
    suspects = (
        *_counted_ecc_errors(seen),
        *_bad_states(seen, by_kind),
        *_odd_settings(seen, by_kind["host_setting"]),
    )
    for finding, certainty, warns in suspects:
        tied = witnesses.tie(finding, certainty, lasts=True)
        findings += [tied] if tied else [finding] if warns else []
    return witnesses.pooled(findings) + list(_held_gpus(witnesses, by_kind["gpu_in_use"]))


def _finding(seen: Observations, event: Event, signal: str, fault: str, text: str) -> Finding:
    facts = FindingFacts(untimed=True, remarks=(quoted(event),) if event.text else ())
    return Finding(
        event.part,
        signal,
        "trend",
        data_start(seen),
        text,
        0.6,
        fault,
        onset_seen=False,
        facts=facts,
    )


def _meaning(name: str, state: State) -> str:
    return Phrase(f"{name}.meaning", *state.meaning)()


def _bad_states(
    seen: Observations, by_kind: dict[str, list[Event]]
) -> Iterator[tuple[Finding, float, bool]]:
    """Each with its certainty, and whether it is worth a warning if it harms no job."""
    for kind, state in STATES.items():
        for event in by_kind[kind]:
            finding = _finding(seen, event, f"shows_{kind}", state.fault, _meaning(kind, state))
            if kind != "port_down":
                yield finding, state.certainty, not kind.startswith("pod_")
            # A port that is down on every host was never cabled.
            elif (usual := beside(seen, ["link_up"], _is_usually_up, event.part)) is not False:
                yield finding, _DOWN_ALONE if usual else 0.0, bool(usual)


def _is_usually_up(seen: Observations, nic: str) -> bool | None:
    """The port of the same name on the other hosts; None if none of them has one."""
    series, name = seen.series("link_up"), names.local_of(nic)
    others = [p for p in series.parts if p != nic and names.local_of(p) == name] if series else []
    states = seen.matrix("link_up", others)
    return None if states is None else bool(np.nanmean(np.fmax.reduce(states, axis=1)) > 0.5)


def _counted_ecc_errors(seen: Observations) -> Iterator[tuple[Finding, float, bool]]:
    """An exporter's total may be months old, so it counts only if the job's own error fits."""
    series, state = seen.series("ecc_uncorrected"), STATES["ecc_errors"]
    if series is not None and series.totals is not None:
        for row in np.flatnonzero(series.totals > 0):
            event = Event("ecc_errors", series.parts[row], None)
            yield (
                _finding(
                    seen, event, "shows_ecc_errors", state.fault, _meaning("ecc_errors", state)
                ),
                0,
                False,
            )


def _odd_settings(seen: Observations, events: list[Event]) -> Iterator[tuple[Finding, float, bool]]:
    alike: dict[tuple[str, str], dict[str, Event]] = defaultdict(dict)
    for event in events:
        alike[str(event.facts["name"]), str(event.facts["of"])][event.part] = event
    for (name, _), by_host in alike.items():
        state, values = SETTINGS[name], {host: _value(e) for host, e in by_host.items()}
        hosts_with = Counter(values.values())
        usual = max(hosts_with, key=lambda value: (hosts_with[value], value))
        other = next(event for host, event in by_host.items() if values[host] == usual)
        for host, event in by_host.items():
            value = str(event.facts["value"])
            if values[host] < usual or (values[host] != usual and name != "gpus"):
                text = _LOWER(
                    setting=_meaning(name, state),
                    value=value,
                    usual=other.facts["value"],
                    other=names.id_of(other.part),
                )
            elif name == "gpus" and values[host] == (_ONE_SHORT,):
                text = _ONE_GPU_SHORT(value=value)
            else:
                continue
            yield _finding(seen, event, f"odd_{name}", state.fault, text), state.certainty, True


def _value(event: Event) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d{1,9}", str(event.facts["value"]))))


def _held_gpus(witnesses: Witnesses, events: list[Event]) -> Iterator[Finding]:
    """The job's own ranks are alike on all its GPUs, whether they still run or have ended."""
    seen, listed = witnesses.seen, witnesses.seen.series("memory_used")
    counts = {event.part: int(event.facts["processes"]) for event in events}
    if not counts or listed is None:
        return
    usual = median_low(counts.get(part, 0) for part in listed.parts)
    for event in events:
        processes, mib = counts[event.part], float(event.facts["mib"])
        if processes <= usual or mib < _HELD_MIB:
            continue
        text = _HELD(processes=processes, mib=mib)
        finding = _finding(seen, event, "held", GPU_HELD.name, text)
        if tied := witnesses.tie(finding, 0, lasts=True):
            yield tied
        elif usual:
            finding = replace(finding, role="cause", score=0.8, kind=GPU_CONTENTION.name)
            yield witnesses.with_job(
                finding.knowing(reported=True, could_cost=1 - usual / processes)
            )
