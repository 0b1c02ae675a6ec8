"""Runs a command, such as `squeue --json` or `ibnetdiscover`, and reads what it prints."""

import os
import signal
import subprocess
import tempfile
import time
from contextlib import suppress
from typing import IO

from graphsvc.ingest import limits
from graphsvc.ingest.collect.collector import Collector, Site
from graphsvc.ingest.collect.listing import Listing
from graphsvc.ingest.collect.settings import CommandSource, SlurmSource
from graphsvc.model import names
from graphsvc.model.errors import SourceError
from graphsvc.model.records import Records

_QUOTED = 200
_CHECK_EVERY_S = 0.2


class CommandCollector(Collector):
    def __init__(self, settings: CommandSource | SlurmSource, site: Site) -> None:
        self._settings, self._site = settings, site
        self._listing = Listing(site, of_jobs=isinstance(settings, SlurmSource))
        self._running: subprocess.Popen[bytes] | None = None

    def collect(self, now: float) -> Records:
        settings = self._settings
        owners = (settings.host, settings.switch) if isinstance(settings, CommandSource) else ()
        origin = self._site.origin(settings.command[0], now, *map(names.short_host, owners))
        return self._listing.read(self._run(), origin)

    def close(self) -> None:
        """Ends the command's children too, such as the `ssh` of a wrapper script."""
        if (process := self._running) and process.poll() is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()

    def _run(self) -> bytes:
        command = self._settings.command
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("GRAPHSVC_")}
        # Files, since a pipe stays open for as long as any grandchild lives.
        with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
            try:
                self._running = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=errors,
                    env=inherited | self._settings.environment,
                    start_new_session=True,
                )
            except (OSError, ValueError) as error:
                cause = getattr(error, "strerror", error)
                raise SourceError(f"{command[0]} cannot be run: {cause}") from error
            try:
                status = self._wait(self._running, output)
            finally:
                self.close()
            if status:
                errors.seek(max(0, errors.seek(0, os.SEEK_END) - _QUOTED))
                said = " ".join(errors.read().decode(errors="replace").split())
                raise SourceError(f"{command[0]} ended with status {status}: {said}".rstrip(": "))
            output.seek(0)
            return output.read()

    def _wait(self, process: subprocess.Popen[bytes], output: IO[bytes]) -> int:
        name, timeout_s = self._settings.command[0], self._settings.timeout_s
        deadline = time.monotonic() + timeout_s
        while time.monotonic() < deadline:
            with suppress(subprocess.TimeoutExpired):
                return process.wait(_CHECK_EVERY_S)
            if os.fstat(output.fileno()).st_size > limits.MAX_DOCUMENT_BYTES:
                raise SourceError(f"{name} prints without end")
        raise SourceError(f"{name} did not end within {timeout_s:g} s")
