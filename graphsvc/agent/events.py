"""Xids and lost GPUs, held until the next report."""

import threading
import time
from typing import Literal, TypedDict


class Event(TypedDict):
    kind: Literal["xid", "gpu_lost"]
    time: float
    gpu: int
    uuid: str
    code: int | None
    text: str


class Events:
    """One fault raises its Xid in bursts, so each report keeps only the first of a kind."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._waiting: dict[tuple[int, int | None], Event] = {}

    def add(self, gpu: int, uuid: str, xid: int | None, text: str) -> None:
        kind: Literal["xid", "gpu_lost"] = "gpu_lost" if xid is None else "xid"
        event = Event(kind=kind, time=time.time(), gpu=gpu, uuid=uuid, code=xid, text=text)
        with self._lock:
            self._waiting.setdefault((gpu, xid), event)

    def take(self) -> list[Event]:
        with self._lock:
            taken, self._waiting = self._waiting, {}
        return list(taken.values())
