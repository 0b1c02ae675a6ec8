"""Settings of Python that matter once a service watches a large cluster."""

import ctypes
import gc
import sys

import pyarrow as pa

from graphsvc.ingest.limits import MIB

_MANY_SERIES = 100_000
# An answer passes between threads dozens of times, and at each waits this long for a diagnosis.
_SWITCH_EVERY_S = 0.001
# New objects. At Python's own 700, a start walks its millions of records again and again.
_COLLECT_AFTER = 50_000
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8  # of glibc


class GcTuning:
    def __init__(self) -> None:
        self._next_size = _MANY_SERIES
        gc.set_threshold(_COLLECT_AFTER)
        # Otherwise what a source's thread has freed is of no use to the one that fills the window.
        if _tune(_M_ARENA_MAX, 1):
            pa.set_memory_pool(pa.system_memory_pool())  # and likewise what Arrow has freed
        # History stays out of the heap, where it would leave holes that each cycle touches again.
        _tune(_M_MMAP_THRESHOLD, MIB * 3 // 2)
        _tune(_M_TRIM_THRESHOLD, 256 * MIB)

    def fit(self, series: int) -> None:
        """The cycle collector stops every thread for seconds to walk a large cluster's records.

        So they are put out of its sight. They are still freed when nothing refers to them, and
        doing this only as the cluster grows bounds the garbage that is hidden with them.
        """
        if series:  # a cycle's working arrays are quickest from the heap
            _tune(_M_MMAP_THRESHOLD, 32 * MIB)
        if series >= self._next_size:
            self._next_size = series * 3 // 2
            gc.freeze()
            sys.setswitchinterval(_SWITCH_EVERY_S)
            give_back_memory()


def _tune(option: int, value: int) -> bool:
    tune = getattr(ctypes.CDLL(None), "mallopt", None)  # only glibc has it
    return bool(tune and tune(option, value))


def give_back_memory() -> None:
    """The history that filled the window has been freed, but allocators keep such memory."""
    pa.default_memory_pool().release_unused()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
