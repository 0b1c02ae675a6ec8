"""A simulated cluster that keeps a folder current and serves `/metrics`, as a real site would."""

import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Self

from graphsvc.model.errors import InputError
from graphsvc.sim.folder import FolderWriter
from graphsvc.sim.interval import Interval
from graphsvc.sim.simulation import Simulation


class LiveCluster:
    """Use it in a `with` block. Move it on with `advance`, or by the wall clock with `follow`."""

    def __init__(self, simulation: Simulation, folder: Path | str, port: int = 0) -> None:
        self.simulation, self.folder = simulation, Path(folder)
        self.lock = threading.RLock()  # hold it to start or end a fault while `follow` runs
        self._writer = FolderWriter(simulation, self.folder)
        self._writer.write_queue()
        self._latest: Interval | None = None
        self._closing = threading.Event()
        self._threads: list[threading.Thread] = []
        try:
            self._server = ThreadingHTTPServer(("127.0.0.1", port), _handler(self))
        except OSError as error:
            raise InputError(f"cannot serve metrics on port {port}: {error.strerror}") from error
        self.metrics_url = f"http://127.0.0.1:{self._server.server_port}/metrics"
        self._threads.append(
            threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True)
        )
        self._threads[0].start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def advance(self) -> Interval:
        with self.lock:
            interval = self._latest = self.simulation.step()
            self._writer.add(interval)
            self._writer.write_queue()
            self._writer.replace("metrics/current.prom", self.simulation.metrics_text(interval))
        return interval

    def backfill(self, seconds: float) -> list[Interval]:
        """Runs through a past at once, and writes its metrics as range-query JSON."""
        with self.lock:
            count = max(1, round(seconds / self.simulation.scenario.interval))
            intervals = [self.simulation.step() for _ in range(count - 1)]
            for interval in intervals:
                self._writer.add(interval)
            intervals.append(self.advance())
            self._writer.write_history(intervals)
        return intervals

    def follow(self, speed: float = 1.0) -> None:
        """Advances in the background, `speed` simulated seconds to each real one."""
        period = self.simulation.scenario.interval / speed

        def run() -> None:
            due = time.monotonic() + period
            while not self._closing.wait(max(0.0, due - time.monotonic())):
                self.advance()
                due += period

        self._threads.append(threading.Thread(target=run, daemon=True))
        self._threads[-1].start()

    def metrics(self) -> bytes:
        """The latest scrape without timestamps, as an exporter gives it."""
        latest = self._latest
        return self.simulation.metrics_text(latest, timestamps=False) if latest else b""

    def close(self) -> None:
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()
        for thread in self._threads:
            thread.join()


def _handler(cluster: LiveCluster) -> type[BaseHTTPRequestHandler]:
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            if self.path.partition("?")[0] != "/metrics":
                self.send_error(404)
                return
            body = cluster.metrics()
            self.send_response(200)
            self.send_header("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            """Scrapes are too frequent to log."""

    return Handler
