"""Plain threshold rules, and the webhook payloads that Alertmanager would send for them."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import orjson

from graphsvc.model.times import iso
from graphsvc.sim.cluster import Cluster, Flags
from graphsvc.sim.metrics import Labeller, Labels, Space
from graphsvc.sim.scenario import Scenario
from graphsvc.sim.scraper import Scrape
from graphsvc.sim.sensors import Readings


class Rule(NamedTuple):
    name: str
    signal: str  # it cannot fire where this is not scraped
    cause: str  # the array of `Effects` behind it, or a key that `truth` adds to those
    holds: Callable[[Readings], Flags]
    for_s: float = 60.0
    keep_s: float = 0.0


def _working_under(signal: str, limit: float) -> Callable[[Readings], Flags]:
    return lambda r: (r.gauges[signal] < limit) & (r.gauges["memory_used"] > 20_000)


def _grows(signal: str) -> Callable[[Readings], Flags]:
    return lambda r: r.growth[signal] > 0


def _is_blocked(readings: Readings) -> Flags:
    return readings.gauges["blocked"] > 0.02


def _sends_little(readings: Readings) -> Flags:
    return (readings.gauges["nic_load"] > 0) & (readings.gauges["nic_load"] < 0.13)


def _pauses_peer(readings: Readings) -> Flags:
    return _is_blocked(readings).reshape(-1, 2)[:, ::-1].ravel()


RULES = (
    Rule("GpuHot", "temperature", "least_temperature", lambda r: r.gauges["temperature"] > 80),
    Rule("GpuClockLow", "clock", "clock", _working_under("clock", 1300)),
    Rule(
        "GpuTensorActivityLow",
        "tensor_activity",
        "pace",
        _working_under("tensor_activity", 0.4),
        120,
    ),
    Rule("GpuPowerLow", "power", "pace", _working_under("power", 500), 120),
    Rule("GpuUtilisationLow", "utilization", "pace", _working_under("utilization", 0.75), 120),
    Rule("GpuXid", "last_xid", "xid", lambda r: r.gauges["xid_age"] < 1800, 0),
    Rule("GpuPcieReplays", "pcie_replays", "pcie_replays", _grows("pcie_replays")),
    Rule("GpuNvlinkErrors", "nvlink_errors", "nvlink_errors", _grows("nvlink_errors")),
    Rule("NicThroughputLow", "sent_bytes", "traffic", _sends_little, 120),
    Rule("LinkErrors", "link_errors", "link_errors", _grows("link_errors"), 0, 300),
    Rule("LinkDown", "link_downs", "link_downs", _grows("link_downs"), 0, 300),
    Rule("TransmitWaitHigh", "send_wait", "blocked", _is_blocked, keep_s=120),
    Rule("PausesReceivedHigh", "pauses_received", "blocked", _is_blocked, keep_s=120),
    Rule("PausesSentHigh", "pauses_sent", "pausing", _pauses_peer, keep_s=120),
)
_UNRELATED = ("NodeClockSkew", "NodeFilesystemFillingUp", "NodeSystemdUnitFailed", "CertExpiring")
_UNRELATED_LASTS_S = 3600.0


@dataclass(frozen=True, slots=True)
class Alert:
    labels: Labels
    start: float
    cause: str = ""
    index: int = 0  # the GPU or end
    end: float | None = None

    @property
    def fingerprint(self) -> str:
        text = orjson.dumps(self.labels, option=orjson.OPT_SORT_KEYS)
        return hashlib.blake2b(text, digest_size=8).hexdigest()


class Alerter:
    def __init__(
        self, scenario: Scenario, cluster: Cluster, labeller: Labeller, rng: np.random.Generator
    ) -> None:
        self._cluster, self._labeller, self._rng = cluster, labeller, rng
        self._interval = scenario.interval
        self._unrelated = (
            scenario.conditions.unrelated_alerts * scenario.interval / scenario.duration
        )
        self._held: dict[tuple[str, Space], tuple[np.ndarray, np.ndarray]] = {}
        self._firing: dict[tuple[str, Space], dict[int, Alert]] = defaultdict(dict)

    def evaluate(self, now: float, readings: Readings, scrape: Scrape) -> list[Alert]:
        """The alerts that began or were resolved."""
        changes = self._unrelated_changes(now)
        for rule in RULES:
            for metric, values in scrape.items():
                if metric.signal == rule.signal and not metric.lane:
                    changes += self._apply(rule, metric.space, readings, ~np.isnan(values), now)
        return changes

    def _apply(
        self, rule: Rule, space: Space, readings: Readings, seen: Flags, now: float
    ) -> list[Alert]:
        parts = self._cluster.port_ends if space == "port" else self._cluster.nic_ends
        holds = seen & (rule.holds(readings) if space == "gpu" else rule.holds(readings)[parts])
        key = rule.name, space
        firing = self._firing[key]
        if not firing and not holds.any():
            self._held.pop(key, None)
            return []
        held_s, due_at = self._held.get(key, (np.zeros(len(holds)), np.full(len(holds), -np.inf)))
        held_s = np.where(holds, held_s + self._interval, 0)
        due_at = np.where(held_s > rule.for_s, now, due_at)
        self._held[key] = held_s, due_at
        due = set(np.flatnonzero(now - due_at <= rule.keep_s).tolist())
        changes = [replace(firing.pop(index), end=now) for index in sorted(firing.keys() - due)]
        for index in sorted(due - firing.keys()):
            part = index if space == "gpu" else int(parts[index])
            firing[index] = Alert(self._labels(rule.name, space, index), now, rule.cause, part)
            changes.append(firing[index])
        return changes

    def _labels(self, name: str, space: Space, index: int) -> Labels:
        return {"alertname": name, "severity": "warning"} | self._labeller.labels(space, index)

    def _unrelated_changes(self, now: float) -> list[Alert]:
        changes = []
        for name in _UNRELATED:
            firing = self._firing[name, "host"]
            over = [host for host, a in firing.items() if now - a.start >= _UNRELATED_LASTS_S]
            changes += [replace(firing.pop(host), end=now) for host in over]
            for _ in range(self._rng.poisson(self._unrelated / len(_UNRELATED))):
                host = int(self._rng.integers(len(self._cluster.hosts)))
                if host not in firing:
                    firing[host] = Alert(self._labels(name, "host", host), now)
                    changes.append(firing[host])
        return changes


def payloads(alerts: Iterable[Alert]) -> list[bytes]:
    """One webhook body for each alert name."""
    groups = defaultdict(list)
    for alert in alerts:
        groups[alert.labels["alertname"]].append(alert)
    return [orjson.dumps(_payload(name, group)) for name, group in groups.items()]


def _payload(name: str, alerts: list[Alert]) -> dict[str, object]:
    return {
        "version": "4",
        "groupKey": f'{{}}:{{alertname="{name}"}}',
        "status": "firing" if any(alert.end is None for alert in alerts) else "resolved",
        "receiver": "graphsvc",
        "groupLabels": {"alertname": name},
        "commonLabels": {"alertname": name, "severity": "warning"},
        "commonAnnotations": {},
        "externalURL": "http://127.0.0.1:9093",
        "truncatedAlerts": 0,
        "alerts": [
            {
                "status": "firing" if alert.end is None else "resolved",
                "labels": alert.labels,
                "annotations": {},
                "startsAt": iso(alert.start),
                "endsAt": "0001-01-01T00:00:00Z" if alert.end is None else iso(alert.end),
                "generatorURL": "",
                "fingerprint": alert.fingerprint,
            }
            for alert in alerts
        ],
    }
