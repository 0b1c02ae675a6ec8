"""Ways to put records together, and to part what stands from what is handed over once."""

from collections.abc import Iterable
from dataclasses import fields

import numpy as np

from graphsvc.model.records import Records, SeriesBatch, SeriesKey

SAMPLES = ("collectives", "events", "alerts", "steps", "series")
STANDING = tuple(each.name for each in fields(Records) if each.name not in (*SAMPLES, "problems"))


def only(records: Records, lists: Iterable[str]) -> Records:
    return Records(**{name: getattr(records, name) for name in lists})


def together(many: Iterable[Records]) -> Records:
    """A list that several of them share is taken once."""
    whole, listed = Records(), list(many)
    for name in (*STANDING, *SAMPLES, "problems"):
        for items in {id(each): each for one in listed if (each := getattr(one, name))}.values():
            getattr(whole, name).extend(items)
    return whole


def superseding(earlier: Records, later: Records) -> Records:
    """Two answers of one source as one."""
    return together([only(earlier, SAMPLES), later])


class Stacker:
    """Makes one batch a signal out of many hosts' scrapes. Its keys are the same list each time."""

    def __init__(self) -> None:
        self._keys: dict[tuple[int, ...], tuple[list[SeriesKey], list[list[SeriesKey]]]] = {}

    def stack(self, batches: Iterable[SeriesBatch], time: float) -> list[SeriesBatch]:
        """Samples that have no time take the one given. The others are left as they are."""
        stacked: list[SeriesBatch] = []
        by_signal: dict[str, list[SeriesBatch]] = {}
        for batch in batches:
            is_untimed = np.isnan(batch.times).all()
            (by_signal.setdefault(batch.signal, []) if is_untimed else stacked).append(batch)
        known, self._keys = self._keys, {}
        for signal, group in by_signal.items():
            lists = [batch.keys for batch in group]  # held, so that none can lose its id
            mark = tuple(map(id, lists))
            entry = self._keys.get(mark) or known.get(mark)
            keys, _ = self._keys[mark] = entry or ([key for each in lists for key in each], lists)
            values = np.concatenate([batch.values for batch in group])
            stacked.append(SeriesBatch(signal, keys, np.array([time]), values))
        return stacked
