"""One row of the table that maps an exporter's metrics onto signals."""

import math
import re
from dataclasses import dataclass, field
from typing import get_args

from graphsvc.model.errors import ConfigError
from graphsvc.model.signals import SIGNALS, Direction, Signal

PARTS = {"gpu": "gpu", "nic": "end", "port": "end", "disk": "disk", "host": "host"}
_LABEL_LISTS = ("owner", "local", "lane", "total_over", "guid")


@dataclass(frozen=True, slots=True)
class Metric:
    """The fields are the keys of a `[[metrics]]` table in the configuration."""

    name: str  # a regular expression for the whole name; what its groups match joins the lane
    part: str  # gpu, nic, port, disk or host
    signal: str  # "" if the series only describes the part
    counter: bool | None = None  # None: as the built-in signal is
    scale: float = 1.0  # multiplies a sample into the signal's unit
    owner: tuple[str, ...] = ()  # labels for the host or switch, tried before the usual ones
    local: tuple[str, ...] = ()  # labels for the index, device or port, likewise
    lane: tuple[str, ...] = ()  # labels that tell apart several series of one part
    term: str = ""  # tells apart several metrics that add up to one signal
    total_over: tuple[str, ...] = ()  # labels whose series are added up within a lane
    where: dict[str, str] = field(default_factory=dict, hash=False)  # label: regular expression
    equals: float | None = None  # makes a flag of a state: 1 at this value, otherwise 0
    saturates: float | None = None  # the value at which a counter sticks
    unit: str = ""  # this and `bad` describe a signal of the user's own
    bad: Direction | None = None
    guid: tuple[str, ...] = ()  # labels for a switch's or adapter's GUID, tried before the usual
    above: float | None = None  # makes `scale` of any value above this, and 0 of the others

    def __post_init__(self) -> None:
        for key in ("name", "part", "signal", "term", "unit"):
            self._require(isinstance(getattr(self, key), str), f"{key} must be text")
        self._require(self.part in PARTS, f"part must be one of {', '.join(PARTS)}")
        self._require(isinstance(self.counter, bool | None), "counter must be true or false")
        self._check_patterns()
        self._check_numbers()
        self._check_signal()
        for key in _LABEL_LISTS:
            object.__setattr__(self, key, self._labels(key))

    def own_signal(self) -> Signal | None:
        """The signal that this row defines, unless it is a built-in one."""
        if self.signal in SIGNALS or self.bad is None:
            return None
        title = self.signal.replace("_", " ")
        return Signal(self.signal, PARTS[self.part], bool(self.counter), self.unit, self.bad, title)

    def _labels(self, key: str) -> tuple[str, ...]:
        given = getattr(self, key)
        labels = (given,) if isinstance(given, str) else given
        self._require(
            isinstance(labels, tuple | list) and all(isinstance(each, str) for each in labels),
            f"{key} must be the name of a label, or a list of them",
        )
        return tuple(labels)

    def _check_patterns(self) -> None:
        self._require(bool(self.name), "name is empty")
        self._require(isinstance(self.where, dict), "where must be a table of label = pattern")
        for pattern in (f"(?:{self.name})", *self.where.values()):
            try:
                re.compile(pattern)
            except (re.error, TypeError) as error:
                self._require(False, f"{pattern!r} is not a regular expression ({error})")

    def _check_numbers(self) -> None:
        for key in ("scale", "equals", "above", "saturates"):
            value = getattr(self, key)
            is_number = isinstance(value, int | float) and math.isfinite(value)
            self._require(
                is_number or (value is None and key != "scale"), f"{key} must be a number"
            )
        self._require(self.scale > 0, "scale must be above zero")

    def _check_signal(self) -> None:
        if known := SIGNALS.get(self.signal):
            kind = "counter" if known.counter else "gauge"
            self._require(PARTS[self.part] == known.part, f"a {self.part} has no {self.signal}")
            self._require(self.counter in (None, known.counter), f"{self.signal} is a {kind}")
            self._require(self.bad in (None, known.bad), f"{self.signal} has bad = {known.bad!r}")
            self._require(
                self.unit in ("", known.unit), f"{self.signal} is in {known.unit!r}; set scale"
            )
        elif self.signal:
            self._require(
                self.counter is not None and self.bad in get_args(Direction),
                f"{self.signal!r} is not a built-in signal, so it needs counter = true or false, "
                'and bad = "high", "low" or "none"',
            )

    def _require(self, holds: bool, otherwise: str) -> None:
        if not holds:
            raise ConfigError(f"metric {self.name!r}: {otherwise}")
