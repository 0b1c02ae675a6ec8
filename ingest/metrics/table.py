"""Every metric that is understood without configuration. `# TYPE` lines are never trusted."""

import re
from collections.abc import Sequence
from functools import lru_cache

from graphsvc.ingest.metrics.metric import Metric
from graphsvc.ingest.metrics.rows import ethernet, gpus, hosts, infiniband
from graphsvc.model.errors import ConfigError
from graphsvc.model.signals import SIGNALS, Signal

__all__ = ["METRICS", "Metric", "Table", "name_patterns", "name_regex", "signals_with"]

METRICS: tuple[Metric, ...] = (*gpus.ROWS, *infiniband.ROWS, *ethernet.ROWS, *hosts.ROWS)


class Table:
    """Finds the rows for a metric's name. The user's rows for a name replace the built-in ones."""

    def __init__(self, extra: Sequence[Metric] = ()) -> None:
        self._extra = extra
        self._tiers = [(re.compile(name_regex(rows, ())), rows) for rows in (extra, METRICS)]
        # A live source asks for the same names in every interval.
        self.rows_for = lru_cache(maxsize=1024)(self._rows_for)

    def __reduce__(self) -> tuple[type["Table"], tuple[Sequence[Metric]]]:
        return Table, (self._extra,)

    def _rows_for(self, name: str) -> list[tuple[Metric, str]]:
        """Each row with its term, to which the groups in its name have been added."""
        rows = next((rows for any_of, rows in self._tiers if any_of.fullmatch(name)), ())
        return [
            (row, "/".join(filter(None, (row.term, *found.groups()))).lower())
            for row in rows
            if (found := re.fullmatch(row.name, name))
        ]


def name_patterns(extra: Sequence[Metric] = (), built_in: Sequence[Metric] = METRICS) -> list[str]:
    """One regular expression a metric, to ask Prometheus for as `{__name__=~"..."}`."""
    return list(dict.fromkeys(row.name for row in (*extra, *built_in)))


def name_regex(extra: Sequence[Metric] = (), built_in: Sequence[Metric] = METRICS) -> str:
    return "|".join(f"(?:{pattern})" for pattern in name_patterns(extra, built_in))


def signals_with(extra: Sequence[Metric]) -> dict[str, Signal]:
    """The built-in signals and the user's own."""
    signals = dict(SIGNALS)
    for row in extra:
        if (own := row.own_signal()) and signals.setdefault(own.name, own) != own:
            raise ConfigError(f"metric {row.name!r}: another row defines {own.name!r} differently")
    return signals
