"""Sends reports to the service in order, and keeps the newest while it is away."""

import logging
import random
import threading
from collections import deque
from typing import TypedDict

import httpx

from graphsvc.agent.events import Event

log = logging.getLogger(__name__)

_MOST_EVENTS = 256
_LONGEST_PAUSE = 60.0


class Report(TypedDict):
    host: str
    time: float
    metrics: str
    events: list[Event]


class Pusher:
    def __init__(self, service: str, token: str, capacity: int) -> None:
        self._client = httpx.Client(
            base_url=service,
            headers={"Authorization": f"Bearer {token}"} if token else {},
            timeout=10,
        )
        self._capacity = capacity
        self._waiting: deque[Report] = deque()
        self._lock = threading.Lock()
        self._wake = threading.Event()
        self._trouble = ""
        self._asked_pause = 0.0

    def add(self, report: Report) -> None:
        with self._lock:
            self._waiting.append(report)
            self._trim()
        self._wake.set()

    def _trim(self) -> None:
        """Old samples give way, but their events are handed on: nothing will repeat them."""
        while len(self._waiting) > self._capacity:
            dropped, heir = self._waiting.popleft(), self._waiting[0]
            heir["events"] = (dropped["events"] + heir["events"])[:_MOST_EVENTS]

    def flush(self) -> bool:
        """Says whether nothing is left."""
        while True:
            with self._lock:
                if not self._waiting:
                    return True
                report = self._waiting.popleft()
            if not self._send(report):
                with self._lock:
                    self._waiting.appendleft(report)
                    self._trim()
                return False

    def run(self, stopping: threading.Event) -> None:
        """Pushes until told to stop, and then tries once more."""
        pause = 1.0
        with self._client:
            while not stopping.is_set():
                self._wake.clear()
                if self.flush():
                    pause = 1.0
                    self._wake.wait(1)
                else:
                    # The jitter keeps a cluster's agents from all coming back at once.
                    stopping.wait(self._asked_pause + random.uniform(pause / 2, pause))
                    pause = min(pause * 2, _LONGEST_PAUSE)
            self.flush()

    def _send(self, report: Report) -> bool:
        """False if the report should be sent again."""
        self._asked_pause = 0.0
        try:
            with self._client.stream("POST", "ingest/agent", json=report) as response:
                pass  # its status says all, and a body could trickle in for ever
        except httpx.HTTPError as error:
            self._log_change(f"the service cannot be reached ({error}); reports are kept")
            return False
        status = f"{response.status_code} {response.reason_phrase}"
        if response.status_code == httpx.codes.TOO_MANY_REQUESTS or response.is_server_error:
            if (seconds := response.headers.get("Retry-After", "")).isdecimal():
                self._asked_pause = min(float(seconds), _LONGEST_PAUSE)
            self._log_change(f"the service answers {status}; reports are kept")
            return False
        if response.is_success:
            self._log_change("")
        else:
            log.error("the service answers %s; the report is dropped", status)
        return True

    def _log_change(self, trouble: str) -> None:
        if trouble != self._trouble:
            log.warning("%s", trouble or "the service takes reports again")
            self._trouble = trouble
