"""Python's cycle collector doubles the time it takes to build many small records."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    if not gc.isenabled():  # whoever paused it, in any thread, will resume it
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
