"""Delivers records as JSON Lines from a background thread. Training never waits for it."""

import json
import logging
import math
import os
import re
import threading
from collections import deque
from http.client import HTTPException
from pathlib import Path
from typing import Any, TypeAlias
from urllib.error import HTTPError
from urllib.request import Request, urlopen

Record: TypeAlias = dict[str, Any]

MAX_QUEUED = 10_000
MAX_BATCH = 1000
FLUSH_S = 2.0
TIMEOUT_S = 5.0
RETRY_WAITS_S = (0.5, 2.0, 8.0)

log = logging.getLogger("graphsvc.probe")


class Sink:
    def __init__(self, to: str, job: str, rank: int) -> None:
        self.dropped = 0
        self._url = f"{to.rstrip('/')}/ingest/steps" if re.match("https?://", to) else ""
        if not self._url and "://" in to:
            raise ValueError(f"{to} is neither a folder nor an http(s) address")
        self._path = Path(to) / f"steps-{re.sub(r'[^A-Za-z0-9_.-]', '_', job)}-rank{rank}.jsonl"
        # Events are rare and precious, so a flood of step records must not push them out.
        self._events: deque[Record] = deque(maxlen=MAX_QUEUED)
        self._steps: deque[Record] = deque(maxlen=MAX_QUEUED)
        self._closing = threading.Event()
        self._failing = False
        self._thread = threading.Thread(target=self._run, name="graphsvc-probe", daemon=True)
        self._thread.start()

    def put(self, record: Record) -> None:
        queue = self._events if "event" in record or "groups" in record else self._steps
        self.dropped += len(queue) == queue.maxlen
        queue.append(record)

    def close(self) -> None:
        self._closing.set()
        self._thread.join(TIMEOUT_S)

    def _run(self) -> None:
        last_round = False
        while not last_round:
            last_round = self._closing.wait(FLUSH_S)
            while (self._events or self._steps) and self._flush():
                pass
        self.dropped += len(self._events) + len(self._steps)
        if self.dropped:
            log.warning("%d records were not delivered", self.dropped)

    def _flush(self) -> bool:
        events, steps = _take(self._events), _take(self._steps)
        body = "".join(map(_line, steps + events)).encode()
        for wait in (*RETRY_WAITS_S, 0.0):
            try:
                self._deliver(body)
            except (OSError, ValueError, HTTPException) as error:
                if not self._failing:
                    log.warning("cannot write to %s: %s", self._url or self._path, error)
                self._failing = True
                if isinstance(error, HTTPError) and error.code != 429 and error.code < 500:
                    self.dropped += len(events) + len(steps)
                    return False
                if self._closing.wait(wait):
                    break
            else:
                self._failing = False
                return True
        self.dropped += len(steps)
        self._events.extendleft(reversed(events))
        return False

    def _deliver(self, body: bytes) -> None:
        if not self._url:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("ab") as file:
                file.write(body)
            return
        request = Request(self._url, body, {"Content-Type": "application/x-ndjson"})
        if token := os.environ.get("GRAPHSVC_TOKEN", "").strip():
            request.add_unredirected_header("Authorization", f"Bearer {token}")
        urlopen(request, timeout=TIMEOUT_S).close()


def _take(queue: deque[Record]) -> list[Record]:
    return [queue.popleft() for _ in range(min(len(queue), MAX_BATCH))]


def _line(record: Record) -> str:
    """JSON has no NaN or infinity, so they go as the strings "nan" and "inf"."""
    strict = {
        key: str(value) if isinstance(value, float) and not math.isfinite(value) else value
        for key, value in record.items()
    }
    return json.dumps(strict, separators=(",", ":"), default=str) + "\n"
