"""Series that an exporter prints only from their first error on, as `ibqueryerrors` does."""

import numpy as np
from numpy.typing import NDArray

from graphsvc.model import names
from graphsvc.series.window import Series, Window

_WITNESSES = ("sent_bytes", "power")  # of a port or a NIC; of a GPU
_WATCHED_SLOTS = 4  # fewer missing samples than this may be lost scrapes
_ENDS_OF_A_CABLE = 2


def was_watched(witness: Series | None, part: str, slot: int) -> bool:
    """Whether the part was being reported for a while before that slot."""
    if witness is None or part not in witness.row_of:
        return False
    return bool(np.isfinite(witness.values[witness.row_of[part], :slot]).sum() >= _WATCHED_SLOTS)


def with_first_errors(window: Window, series: Series) -> NDArray[np.float32]:
    """The rates of a counter, counting from 0 each series that appeared on a watched part."""
    if window.signals[series.signal].bad != "high":
        return series.values
    parts, slots, totals = window.first_samples(series.signal)
    late = np.flatnonzero((slots >= _WATCHED_SLOTS) & (totals > 0))
    if not late.size:
        return series.values
    # An exporter that prints a 0 prints every counter, and one that comes late was merely not read.
    prints_zeros = {names.kind_of(parts[each]) for each in np.flatnonzero(totals == 0)}
    # Many that begin the signal together are an export that covers less time than the others.
    first = np.nanmin(slots)
    if len({parts[each] for each in np.flatnonzero(slots == first)}) > _ENDS_OF_A_CABLE:
        late = late[slots[late] > first]
    witnesses, values = [window.get(signal) for signal in _WITNESSES], series.values
    for each in late:
        part, slot = parts[each], min(int(slots[each]), values.shape[1] - 1)
        watched = any(was_watched(witness, part, slot) for witness in witnesses)
        if watched and names.kind_of(part) not in prints_zeros:
            values = values if values.flags.writeable else np.array(values)
            row = values[series.row_of[part]]
            row[: slot + 1] = np.nan_to_num(row[: slot + 1])
            row[slot] += totals[each] / window.step
    return values
