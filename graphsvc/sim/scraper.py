"""Turns readings into what a scrape returns, with the flaws of real monitoring."""

from typing import TypeAlias

import numpy as np

from graphsvc.model.signals import SIGNALS
from graphsvc.sim.cluster import Cluster, Flags, Floats, Ints
from graphsvc.sim.effects import Effects
from graphsvc.sim.metrics import Metric, Space, metrics_of
from graphsvc.sim.scenario import Scenario
from graphsvc.sim.sensors import Readings

Scrape: TypeAlias = dict[Metric, Floats]  # NaN where a series is absent
BLANK = 2_147_483_634.0  # DCGM's "not supported"
SYMBOL_ERRORS_MAX = 65_535.0
_BLANKED = ("clock", "temperature", "utilization")
_SINCE_BOOT = 2000  # healthy traffic counters start at about this many intervals' worth
_FROM_ZERO = ("link_errors", "link_downs", "pcie_replays", "nvlink_errors", "retransmits")


class Scraper:
    def __init__(self, scenario: Scenario, cluster: Cluster, rng: np.random.Generator) -> None:
        self._cluster, self._rng, self._conditions = cluster, rng, scenario.conditions
        self._metrics = metrics_of(scenario)
        self._chance = scenario.interval / scenario.duration
        self._totals: dict[str, Floats] = {}
        hosts = len(cluster.hosts)
        self.dark_hosts = rng.permutation(hosts)[: scenario.conditions.hosts_without_telemetry]
        self._back_at = np.zeros(hosts)  # scrapes until a host answers again
        self.saturated: list[int] = []  # ends whose error counter is stuck at its maximum
        self.missing: list[int] = []  # ends with no error counter

    def scrape(self, readings: Readings, effects: Effects) -> Scrape:
        self._accumulate(readings)
        values = readings.gauges | self._totals | {"link_errors": self._error_counters()}
        values["link_up"] = np.ones(self._cluster.ends)
        silent, blank = self._silent_hosts(), self._some(self._conditions.blank_sentinels)
        scrape = {}
        for metric in self._metrics:
            series = np.round(
                self._select(metric.space, values[metric.signal]) * metric.scale, metric.digits
            )
            if metric.space == "gpu":
                series[effects.lost] = np.nan
                if metric.signal in _BLANKED:
                    series[blank * self._cluster.gpus_per_host] = BLANK
            if metric.space != "port":
                series.reshape(len(silent), -1)[silent] = np.nan
            scrape[metric] = series
        return scrape

    def _select(self, space: Space, values: Floats) -> Floats:
        if space == "port":
            return values[self._cluster.port_ends]
        return values[self._cluster.nic_ends] if space in ("nic", "netdev") else values

    def _some(self, per_incident: int) -> Ints:
        """The hosts that a flaw strikes in this interval."""
        count = self._rng.poisson(per_incident * self._chance)
        return self._rng.integers(len(self._cluster.hosts), size=count)

    def _accumulate(self, readings: Readings) -> None:
        for signal, growth in readings.growth.items():
            if signal not in self._totals:
                age = self._rng.uniform(0.5, 1.5, len(growth)) * _SINCE_BOOT
                old_errors = self._rng.integers(40, size=len(growth)) * (age < 0.55 * _SINCE_BOOT)
                start = old_errors if signal in _FROM_ZERO else np.floor(age * growth.mean())
                self._totals[signal] = start.astype(np.float64)
            self._totals[signal] += growth
        cluster = self._cluster
        for host in self._some(self._conditions.counter_resets).tolist():
            nics = host * cluster.nics_per_host + np.arange(cluster.nics_per_host)
            for signal, totals in self._totals.items():
                if SIGNALS[signal].part == "end":
                    totals[2 * nics] = totals[2 * nics + 1] = 0

    def _error_counters(self) -> Floats:
        ceiling = 2.0**32 - 1 if self._cluster.ethernet else SYMBOL_ERRORS_MAX
        counters = np.minimum(self._totals["link_errors"], ceiling)
        counters[self.saturated], counters[self.missing] = ceiling, np.nan
        return counters

    def _silent_hosts(self) -> Flags:
        self._back_at -= 1
        self._back_at[self._some(self._conditions.scrape_gaps)] = self._rng.integers(1, 6)
        self._back_at[self.dark_hosts] = 1
        return self._back_at > 0
