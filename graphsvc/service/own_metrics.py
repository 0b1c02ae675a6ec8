"""What the service says of itself at /metrics."""

from functools import partial
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from graphsvc.ingest.collect.pushed import PushKind
from graphsvc.service.intake.intake import Intake
from graphsvc.service.intake.polling import Poller
from graphsvc.service.notify.notifier import Notifier


class OwnMetrics:
    def __init__(self, intake: Intake, notifier: Notifier) -> None:
        registry = self.registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.cycle = Histogram(
            "graphsvc_cycle_seconds",
            "How long a diagnosis took",
            buckets=(0.1, 0.3, 1, 3, 10, 30, 100),
            registry=registry,
        )
        self.failed_cycles = Counter(
            "graphsvc_cycle_failures", "Diagnoses that failed", registry=registry
        )
        self.pushes = Counter(
            "graphsvc_pushes", "Pushes, by their fate", ("kind", "outcome"), registry=registry
        )
        for kind in get_args(PushKind):  # Prometheus sees no rise in a series that begins at 1
            for outcome in ("busy", "refused"):
                self.pushes.labels(kind, outcome)
        self.last_cycle = self._gauge("last_cycle_timestamp_seconds", "The newest diagnosis")
        self.open_incidents = self._gauge("open_incidents", "Incidents that are open")
        self.breaker_tripped = self._gauge("breaker_tripped", "Whether all action is stopped")
        self._up = self._gauge("source_up", "Whether a source last answered", "source")
        self._success = self._gauge(
            "source_last_success_timestamp_seconds", "When a source last answered", "source"
        )
        waiting = self._gauge("waiting_push_bytes", "Pushes that the graph has yet to take in")
        waiting.set_function(lambda: intake.inbox.waiting_bytes)
        self._gauge("stored_bytes", "Samples on our own disk").set_function(intake.archive.size)
        quarantined = self._gauge("quarantined_records", "Records that could not be used")
        quarantined.set_function(lambda: sum(each.count for each in intake.quarantine.entries()))
        up = self._gauge("destination_up", "Whether it took what it was sent", "destination")
        unsent = self._gauge("waiting_notifications", "Those not yet taken", "destination")
        for each in notifier.recipients:
            up.labels(each.name).set_function(partial(notifier.is_up, each.name))
            unsent.labels(each.name).set_function(partial(notifier.waiting, each.name))

    def watch(self, poller: Poller) -> None:
        name = poller.settings.name
        self._up.labels(name).set_function(lambda: poller.status.healthy)
        self._success.labels(name).set_function(lambda: poller.status.last_success or 0)

    def _gauge(self, name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(f"graphsvc_{name}", meaning, labels, registry=self.registry)
