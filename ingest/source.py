"""What a parser is given and what it gives back. One module per source implements it."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, tzinfo
from typing import Any, Protocol

from graphsvc.faults.catalogue import CATALOGUE, Catalogue
from graphsvc.model.records import Problem, Records


@dataclass(frozen=True, slots=True)
class Origin:
    """What is known about a file from outside it: its path, and the user's options."""

    file: str
    host: str = ""  # from hosts/<name>/
    switch: str = ""  # from switches/<name>/
    job: str = ""  # from jobs/<id>/ or slurm-<id>.out; "" leaves the choice to the folder
    rank: int | None = None  # from the digits that end the stem
    timezone: tzinfo = UTC
    near: float | None = None  # a time close to the data's, for dates that lack a year
    job_labels: tuple[str, ...] = ()  # a site's own labels that name a pod's job
    # The faults whose signatures are looked for. A site may have added its own.
    catalogue: Catalogue = field(default_factory=lambda: CATALOGUE, compare=False, repr=False)


class Document(Protocol):
    """One file or response, unzipped. Text has no BOM, CR, ANSI colours or UTF-16 left in it."""

    @property
    def origin(self) -> Origin: ...

    @property
    def start(self) -> bytes:
        """The first 64 kB as they came, to recognise a binary format by."""

    @property
    def head(self) -> str:
        """The first 64 kB as text, to recognise the format by."""

    def remarks(self) -> list[Problem]:
        """What there is to say about the bytes that were read: damage, or another encoding."""

    def raw(self) -> bytes:
        """The bytes as they came, for binary formats. Raises `LimitError` past the size limit."""

    def utf8(self) -> bytes:
        """The whole text as UTF-8, with no copy if it already was clean."""

    def text(self) -> str: ...

    def lines(self) -> Iterator[str]:
        """Streams the lines, without their ends. They are split at newlines only."""

    def json(self) -> Any:
        """The parsed JSON, less any prompt or title above it; cached. Raises `InputError`."""


@dataclass(slots=True)
class Parsed:
    format: str
    records: Records = field(default_factory=Records)
    counts: dict[str, int] = field(default_factory=dict)  # what `inspect` shows


@dataclass(frozen=True, slots=True)
class Source:
    """A format that is read whole. `parse` raises `InputError` only if nothing can be used."""

    format: str
    recognise: Callable[[Document], bool]
    parse: Callable[[Document], Parsed]


class LineReader(Protocol):
    """Reads one kind of line from a log. Logs mix kinds, stream, and may still be growing."""

    def feed(self, line: str, number: int) -> None: ...

    def result(self) -> Parsed | None:
        """What was understood so far, or None if no line was ours. Feeding may go on afterwards.

        Steps, events and problems are handed over once; placement is given whole each time.
        """


@dataclass(frozen=True, slots=True)
class LogSource:
    format: str
    markers: tuple[str, ...]  # a reader is fed only the lines that contain one of these
    reader: Callable[[Origin], LineReader]
    sees_the_end: bool = False  # it is also fed the last line of each block, marked or not
    # It is also fed the lines that match these, which a site has added.
    patterns: Callable[[Origin], Sequence[re.Pattern[str]]] = lambda _: ()
