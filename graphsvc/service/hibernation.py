"""What a large cluster's service holds in memory, kept on disk from its stop to its next start.

It is only a short cut. Whenever it does not fit, the service reads its sources and stores again.
"""

import hashlib
import logging
import os
import pickle
import shutil
import sys
import threading
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from types import FunctionType
from typing import IO, Any
from weakref import WeakValueDictionary

import cloudpickle

import graphsvc
from graphsvc.ingest.collect.collector import Collector
from graphsvc.ingest.limits import MIB
from graphsvc.ingest.metrics.collector import collector_paused
from graphsvc.series.window import Window
from graphsvc.service.config import Config
from graphsvc.service.culprits import cause_of
from graphsvc.service.flow import Flow
from graphsvc.service.intake.intake import Held
from graphsvc.service.intake.polling import Poller
from graphsvc.service.stores.sqlite import HIBERNATION

log = logging.getLogger(__name__)

FEWEST_SERIES = 20_000  # a smaller cluster is read again in seconds
_KEPT_SOURCES = ("prometheus", "files")  # the others have little to read again
_SHAPING = ("interval_s", "window_s", "timezone", "job_labels", "sources", "metrics", "faults")
_BYTES_A_SERIES = 600
_LAST_ANSWERS_S = 5.0


@dataclass
class Memory:
    flow: Flow
    held: Held
    collectors: dict[str, Collector]


def collectors_to_keep(pollers: Iterable[Poller], window: Window) -> dict[str, Collector] | None:
    """Lets the last answers come in. None if nothing is to be kept."""
    if window.series_count() < FEWEST_SERIES:
        return None
    deadline, collectors = time.monotonic() + _LAST_ANSWERS_S, {}
    for poller in pollers:
        if not (collector := poller.retire(deadline - time.monotonic())):
            return None
        if poller.settings.kind in _KEPT_SOURCES:
            collectors[poller.settings.name] = collector
    return collectors


class Hibernation:
    """`outside` is what the memory refers to, and each process makes for itself."""

    def __init__(self, config: Config, folder: Path, outside: Mapping[str, object]) -> None:
        self._config, self._path = config, folder / HIBERNATION
        self._code = _installed_code()  # by the stop, an upgrade may have replaced the files
        # A source's headers may hold a secret.
        self._outside = {**outside, **{f"source {each.name}": each for each in config.sources}}

    def save(self, memory: Memory, last_diagnosis: float | None) -> None:
        needed = _BYTES_A_SERIES * memory.flow.window.series_count() if memory.flow.window else 0
        spare = shutil.disk_usage(self._path.parent).free - self._config.pushes.min_free_mb * MIB
        if needed > spare:
            log.warning("the disk is too full to keep the window, so the next start is slow")
            return
        try:
            self._path.touch(0o600)
            with self._path.open("wb") as file, collector_paused():
                # The mark is written last, so a file that was cut short has none.
                file.seek(len(mark := self._mark(last_diagnosis)))
                _Writer(file, self._outside).dump(memory)
                file.flush()
                os.fsync(file.fileno())
                file.seek(0)
                file.write(mark)
        except Exception as error:
            self._path.unlink(missing_ok=True)
            log.warning("the window is not kept, so the next start is slow: %s", cause_of(error))

    def take(self, last_diagnosis: float | None) -> Memory | None:
        """It is given once, since the graph and the stores then move on."""
        if not self._path.exists():
            return None
        try:
            with self._path.open("rb") as file, collector_paused():
                self._path.unlink()
                if file.read(len(mark := self._mark(last_diagnosis))) == mark:
                    memory: Memory = _Reader(file, self._outside).load()
                    log.info("the window that was kept at the last stop is taken up")
                    return memory
            cause = "it is unfinished, or graphsvc, its configuration or the graph has changed"
        except Exception as error:
            cause = cause_of(error)
        log.info("the window that was kept at the last stop is not used: %s", cause)
        return None

    def _mark(self, last_diagnosis: float | None) -> bytes:
        """Of all that must be the same at the start as at the stop."""
        settings = [getattr(self._config, name) for name in _SHAPING]
        return hashlib.sha256(repr((self._code, settings, last_diagnosis)).encode()).digest()


@cache
def _installed_code() -> tuple[str, ...]:
    package = Path(graphsvc.__file__).parent
    files = sorted({*package.rglob("*.py"), *(package / "ingest").rglob("*.py")})
    own = hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()
    return own, sys.version, *map(version, ("cloudpickle", "numpy", "pandas", "pyarrow"))


class _Writer(cloudpickle.Pickler):  # type: ignore[misc]
    """It meets ten million objects, so it asks by type, and not of each whether it is outside."""

    def __init__(self, file: IO[bytes], outside: Mapping[str, object]) -> None:
        names = {id(each): name for name, each in outside.items()}

        def by_name(each: object) -> object:
            name = names.get(id(each))
            return (_outside, (name,)) if name else each.__reduce_ex__(pickle.HIGHEST_PROTOCOL)

        self.dispatch_table = {
            **cloudpickle.Pickler.dispatch_table,
            **dict.fromkeys(map(type, outside.values()), by_name),
            type(threading.Lock()): lambda _: (threading.Lock, ()),
            WeakValueDictionary: lambda weak: (WeakValueDictionary, (dict(weak),)),
        }
        super().__init__(file, pickle.HIGHEST_PROTOCOL)

    def reducer_override(self, each: object) -> object:
        is_code = type(each) is FunctionType or type(each) is type
        return super().reducer_override(each) if is_code else NotImplemented


class _Reader(pickle.Unpickler):
    def __init__(self, file: IO[bytes], outside: Mapping[str, object]) -> None:
        super().__init__(file)
        self._outside = outside

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        return self._outside.__getitem__ if found is _outside else found


def _outside(name: str) -> object:
    raise pickle.UnpicklingError(f"only a service knows its {name}")
