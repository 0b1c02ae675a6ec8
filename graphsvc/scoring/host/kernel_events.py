"""Findings from what kernels and drivers log, and from GPUs that fall silent."""

from collections import Counter, defaultdict

import numpy as np

from graphsvc.faults.xids import SXIDS, UNKNOWN, XIDS, Code
from graphsvc.model import names
from graphsvc.model.findings import Event, Finding, FindingFacts, Role
from graphsvc.model.messages import Phrase
from graphsvc.scoring.observations import FRESH_SLOTS, Observations

# An event older than this is history. It neither explains a job nor warns of anything.
REMEMBERED_S = 6 * 3600.0
# Repeats that are further apart than this are separate episodes, and the newest one counts.
EPISODE_S = 900.0

_VENDORS_ADVICE = Phrase(
    "vendors_advice",
    "the vendor's advice for this code: {action}",
    "厂商对该错误码的建议：{action}",
)
_OTHER_EVENTS = {
    "gpu_lost": Code("the GPU is lost", "fatal", "gpu_failure", "Reboot the host."),
    "nvlink_down": Code("its NVLinks are down", "fatal", "nvlink", "Reset the GPU."),
    "link_down": Code("the kernel logged a link drop", "link", "link_flap", ""),
}


def score_events(seen: Observations) -> list[Finding]:
    groups: dict[tuple[str, str, int | None], list[Event]] = defaultdict(list)
    for event in (*seen.events, *_xid_gauge_changes(seen)):
        current = event.time is None or seen.now - REMEMBERED_S <= event.time <= seen.now
        if current and (event.kind in ("xid", "sxid") or event.kind in _OTHER_EVENTS):
            groups[event.part, event.kind, event.code].append(event)
    findings = [_finding(seen, events) for events in groups.values()]
    return [finding for finding in findings if finding] + _vanished_gpus(seen)


def _finding(seen: Observations, events: list[Event]) -> Finding | None:
    first = events[0]
    code = _OTHER_EVENTS.get(first.kind) or (XIDS if first.kind == "xid" else SXIDS).get(
        first.code or 0, UNKNOWN
    )
    if code.severity == "echo":
        return None
    times = sorted(event.time for event in events if event.time is not None)
    breaks = np.flatnonzero(np.diff(times) > EPISODE_S)
    times = times[int(breaks[-1]) + 1 :] if breaks.size else times
    said_fatal = {event.facts["fatal"] for event in events if "fatal" in event.facts}
    fatal = any(said_fatal) if said_fatal else code.severity == "fatal"
    label = {"xid": f"Xid {first.code}: ", "sxid": f"SXid {first.code}: "}.get(first.kind, "")
    roles: dict[str, Role] = {"application": "symptom", "warning": "trend"}
    text = label + code.meaning + ("" if times else " (the log gives no time)")
    return Finding(
        first.part,
        f"{first.kind}_{first.code}" if label else first.kind,
        "cause" if fatal else roles.get(code.severity, "cause"),
        times[0] if times else float(seen.times[0] if len(seen.times) else seen.now),
        text,
        0.95 if fatal else 0.5,
        kind=code.kind,
        onset_seen=bool(times),
        facts=FindingFacts(
            stops=code.severity != "warning",
            fatal=fatal,
            count=len(times) or len(events),
            last=times[-1] if times else None,
            untimed=not times,
            remarks=(_VENDORS_ADVICE(action=code.action),) if code.action else (),
        ),
    )


def _xid_gauge_changes(seen: Observations) -> list[Event]:
    """The gauge keeps its last code for ever, so only a change is news."""
    series = seen.series("last_xid")
    if series is None:
        return []
    logged = {(event.part, event.code) for event in seen.events if event.time is not None}
    rows = np.flatnonzero(np.fmax.reduce(series.values, 1) > np.fmin.reduce(series.values, 1))
    events = []
    for row in rows:
        slots = np.flatnonzero(np.isfinite(series.values[row]))
        for slot in slots[1:][np.diff(series.values[row, slots]) != 0]:
            part, code = series.parts[row], int(series.values[row, slot])
            if code and (part, code) not in logged:
                events.append(Event("xid", part, seen.onset_time(int(slot)), code))
    return events


def _vanished_gpus(seen: Observations) -> list[Finding]:
    series = seen.series("power") or seen.series("temperature") or seen.series("utilization")
    if series is None or len(seen.times) <= 2 * FRESH_SLOTS:
        return []
    silent = ~np.isfinite(series.values[:, -FRESH_SLOTS:]).any(axis=1)
    if silent.mean() > 0.5:  # the monitoring has failed, not the GPUs
        return []
    rows = np.flatnonzero(silent)
    gone = Counter(names.owner_of(series.parts[row]) for row in rows)
    fitted = Counter(names.owner_of(part) for part in series.parts) if gone else gone
    findings = []
    for row in rows:
        part, slots = series.parts[row], np.flatnonzero(np.isfinite(series.values[row]))
        if not slots.size:
            continue
        alone = gone[names.owner_of(part)] < fitted[names.owner_of(part)]
        since = seen.onset_time(int(slots[-1]) + 1)
        findings.append(
            Finding(
                part,
                "silence",
                "cause" if alone else "symptom",
                since,
                "stopped reporting, " + ("unlike" if alone else "like") + " its host's other GPUs",
                0.8 if alone else 0.4,
                kind="gpu_failure",
                facts=FindingFacts(stops=True, last=since),
            )
        )
    return findings
