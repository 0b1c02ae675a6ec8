"""Reads all devices side by side, so that one that hangs delays no other."""

import logging
from collections.abc import Sequence
from concurrent.futures import Future, wait
from typing import Protocol

from graphsvc.agent.background import in_background
from graphsvc.agent.exposition import Sample

log = logging.getLogger(__name__)


class Device(Protocol):
    name: str

    def read(self) -> list[Sample]: ...

    def unanswered(self) -> list[Sample]:
        """What can be said without asking the device."""


class Sampler:
    def __init__(self, patience: float) -> None:
        self._patience = patience
        self._reads: dict[str, Future[list[Sample]]] = {}
        self._troubles: dict[str, str] = {}

    def sample(self, devices: Sequence[Device]) -> list[Sample]:
        # A device that still owes an answer is not asked again, and its late answer is too old.
        self._reads = {name: read for name, read in self._reads.items() if not read.done()}
        fresh = {
            one.name: in_background(one.read) for one in devices if one.name not in self._reads
        }
        self._reads |= fresh
        answered, _ = wait(fresh.values(), self._patience)
        samples = []
        for device in devices:
            read = self._reads[device.name]
            error = read.exception() if read in answered else TimeoutError("no answer")
            self._log_change(device.name, f"cannot be read: {error}" if error else "")
            samples += device.unanswered() if error else read.result()
        return samples

    def _log_change(self, name: str, trouble: str) -> None:
        if trouble != self._troubles.get(name, ""):
            log.warning("%s %s", name, trouble or "answers again")
            self._troubles[name] = trouble
