"""Samples, and the registry that prometheus_client writes out and serves."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from prometheus_client import CollectorRegistry, Metric, generate_latest


class Sample(NamedTuple):
    name: str
    labels: Mapping[str, str]
    value: float
    counter: bool = False


class Exposition:
    """Holds the newest samples, so that a scrape never reaches a driver."""

    def __init__(self, host: str) -> None:
        self._host = host
        self._families: list[Metric] = []
        self.registry = CollectorRegistry()
        self.registry.register(self)

    def collect(self) -> list[Metric]:
        return self._families

    def show(self, samples: Iterable[Sample]) -> str:
        families: dict[str, Metric] = {}
        unique = {(each.name, frozenset(each.labels.items())): each for each in samples}
        for name, labels, value, counter in unique.values():
            if name not in families:
                families[name] = _family(name, counter)
            families[name].add_sample(name, {**labels, "Hostname": self._host}, value)
        self._families = list(families.values())
        return generate_latest(self.registry).decode()


def _family(name: str, counter: bool) -> Metric:
    if name.endswith("_total"):
        return Metric(name.removesuffix("_total"), "", "counter")
    # The library would add `_total` to a counter, and dcgm-exporter's counters have none.
    return Metric(name, "", "untyped" if counter else "gauge")
