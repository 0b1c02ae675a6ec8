"""A window whose signals are held by several processes, each signal whole by one of them."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, TypeVar

from graphsvc.model.signals import Signal
from graphsvc.series.remote_rows import RemoteRows, copy_of
from graphsvc.series.window import Series, Window

T = TypeVar("T")

_MOST_FETCHES = 32  # by one shard of another's signal in a cycle, before it takes all of it


class ShardLostError(Exception):
    """Its argument is the holder that does not answer."""


class Holding(NamedTuple):
    holder: str
    series: int
    parts: bytes  # a digest of their names, which many signals share and which seldom change


@dataclass(frozen=True, slots=True)
class Layout:
    """Who holds what, from one change of the window to the next."""

    holdings: Mapping[str, Holding] = field(default_factory=dict)  # by signal
    lags: dict[tuple[str, str], float] = field(default_factory=dict)


class SplitWindow(Window):
    """It reads as one window does. Once a holder is lost, it shows no signal at all.

    The signals that remain would pass parts off as healthy.
    """

    def __init__(self, step: float, span: float, signals: Mapping[str, Signal]) -> None:
        super().__init__(step, span, signals)
        self.address: str | None = None  # as a holder
        self.memo: dict[object, Any] = {}  # what its readers have worked out, until it changes
        self.kept: dict[str, Any] = {}  # what they keep for longer
        self.lost: str | None = None  # a holder, or another reason to show no signal
        self._layout = Layout()
        self._parts: dict[bytes, tuple[list[str], dict[str, int]]] = {}

    def show(self, layout: Layout) -> None:
        self._layout, self.lags, self.memo, self.lost = layout, dict(layout.lags), {}, None
        wanted = {each.parts for each in layout.holdings.values()}
        self._parts = {digest: each for digest, each in self._parts.items() if digest in wanted}

    def holder_of(self, signal: str) -> str | None:
        holding = None if self.lost else self._layout.holdings.get(signal)
        return holding.holder if holding else None

    def holders(self) -> list[str]:
        return sorted(filter(None, set(map(self.holder_of, self._layout.holdings))))

    def is_elsewhere(self, signal: str) -> bool:
        return self.holder_of(signal) not in (None, self.address)

    def ask(self, holder: str, work: Callable[["SplitWindow"], T]) -> T:
        """Runs it on the holder's window. Raises `ShardLostError`."""
        if holder == self.address:
            return work(self)
        try:
            return self._call(holder, work)
        except ShardLostError as error:
            self.lost = error.args[0]
            raise

    def rows(self, signal: str, shape: tuple[int, ...], cut: Callable[..., Any]) -> Any:
        """An array of the signal's holder, of which `cut(index, window)` gives some cells."""
        holder = self.holder_of(signal)

        def fetch(index: Any) -> Any:
            try:
                return None if self.lost or not holder else self.ask(holder, partial(cut, index))
            except ShardLostError:
                return None

        return RemoteRows(shape, fetch, _MOST_FETCHES if self.address else math.inf)

    def series_count(self) -> int:
        return sum(each.series for each in self._layout.holdings.values())

    def signal_names(self) -> list[str]:
        return [] if self.lost else sorted(self._layout.holdings)

    def get(self, signal: str) -> Series | None:
        if (holder := self.holder_of(signal)) is None:
            return None
        if holder == self.address:
            return super().get(signal)
        digest = self._layout.holdings[signal].parts
        if digest not in self._parts:
            try:
                names = self.ask(holder, partial(_parts_of, signal))
            except ShardLostError:
                return None
            self._parts[digest] = names, {name: row for row, name in enumerate(names)}
        parts, row_of = self._parts[digest]
        times = self.times
        values = self.rows(signal, (len(parts), len(times)), partial(_cut, signal, "values"))
        totals = self.rows(signal, (len(parts),), partial(_cut, signal, "totals"))
        is_counter = self.signals[signal].counter
        return Series(signal, parts, row_of, times, values, totals if is_counter else None)

    def _call(self, holder: str, work: Callable[[Any], T]) -> T:
        raise NotImplementedError


def _parts_of(signal: str, window: Window) -> list[str]:
    series = window.get(signal)
    return series.parts if series else []


def _cut(signal: str, array: str, index: Any, window: Window) -> Any:
    series = window.get(signal)
    return copy_of(getattr(series, array), index) if series else None
