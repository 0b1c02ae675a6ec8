"""Recognises a document by its content and parses it."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from graphsvc.ingest import registry
from graphsvc.ingest.document import StoredDocument
from graphsvc.ingest.jobs.output.reader import OUTPUT_FORMAT, OutputReader
from graphsvc.ingest.limits import MAX_PROBLEMS
from graphsvc.ingest.lines import Lines
from graphsvc.ingest.source import LineReader, Origin, Parsed, Source
from graphsvc.ingest.storable import printable, storable
from graphsvc.ingest.text import clean
from graphsvc.model.errors import GraphsvcError, InputError
from graphsvc.model.records import Problem, Records

if TYPE_CHECKING:
    from graphsvc.ingest.metrics.metric import Metric

log = logging.getLogger(__name__)

NO_KNOWN_FORMAT = "not a format that graphsvc reads; docs/sources.md lists them"


class UnrecognisedError(InputError):
    """The file is in no format that we read, which in a folder is no fault."""


def parse(document: StoredDocument, extra_metrics: Sequence["Metric"] = ()) -> Parsed:
    with _failing_alone(document):
        source = _recognise(document, registry.sources(extra_metrics))
    return parse_as(source, document)


def parse_as(source: Source | None, document: StoredDocument) -> Parsed:
    """What no source has recognised is read as a log."""
    with _failing_alone(document):
        parsed = source.parse(document) if source else _parse_log(document)
    parsed.records = storable(parsed.records, document.origin.file)
    problems = document.remarks() + parsed.records.problems
    parsed.records.problems = _capped(problems, document.origin.file)
    return parsed


def is_log(document: StoredDocument, extra_metrics: Sequence["Metric"] = ()) -> bool:
    """Whether `parse` would read it line by line."""
    try:
        return _recognise(document, registry.sources(extra_metrics)) is None
    except Exception:  # `parse` will say why
        return False


def unreadable(error: Exception, file: str = "") -> InputError:
    """Even if a parser has a bug, only its input fails."""
    if isinstance(error, InputError):
        return error
    if isinstance(error, OSError):
        return InputError(error.strerror or "cannot be read", file)
    log.debug("a parser failed", exc_info=error)
    said = printable(f"{type(error).__name__}: {error}", 100)
    return InputError(f"cannot be read, which is a bug in graphsvc ({said})", file)


class LogStream:
    """Reads a log, which may mix formats and may still be growing."""

    def __init__(self, origin: Origin) -> None:
        self._origin = origin
        self._readers: dict[int, LineReader] = {}
        self._lines_read = 0
        self._fed: set[int] = set()
        self._output, self._has_output = OutputReader(origin), False
        of_sources = (marker for source in registry.LOG_SOURCES for marker in source.markers)
        self._markers = (*of_sources, *self._output.markers)
        self._patterns = [source.patterns(origin) for source in registry.LOG_SOURCES]

    def feed(self, lines: Iterable[str]) -> None:
        """Takes whole lines, with or without their ends."""
        if bare := [line.rstrip("\r\n") for line in lines]:
            self.feed_block(clean("\n".join(bare)))

    def feed_block(self, block: str) -> None:
        """Takes clean lines joined by newlines."""
        lines, first = Lines.of(block), self._lines_read + 1
        self._lines_read += len(lines.texts)
        last, marked = lines.texts[-1], lines.narrowed(self._markers)
        self._has_output |= self._output.read(lines, marked, first)
        saw_the_end = set()
        for index, source in enumerate(registry.LOG_SOURCES):
            found = marked.holding(source.markers)
            for pattern in self._patterns[index]:
                found = sorted({*found, *lines.matching(pattern)})
            if not found:
                continue
            if index not in self._readers:
                self._readers[index] = source.reader(self._origin)
            self._fed.add(index)
            if found[-1] == len(lines.texts) - 1:
                saw_the_end.add(index)
            feed = self._readers[index].feed
            for at in found:
                feed(lines.texts[at], first + at)
        for index, reader in self._readers.items():
            if registry.LOG_SOURCES[index].sees_the_end and index not in saw_the_end:
                reader.feed(last, self._lines_read)

    def result(self) -> Parsed | None:
        """As `LineReader.result`, for all the formats together."""
        readers = [each for _, each in sorted(self._readers.items())]
        results = list(filter(None, [*(each.result() for each in readers), self._output.result()]))
        return _merged(results) if results else self._output.at_work()

    def news(self) -> list[Parsed]:
        """The results of only those formats that have had lines since the last call."""
        fed, self._fed = sorted(self._fed), set()
        output, self._has_output = self._output.result() if self._has_output else None, False
        return list(filter(None, [*(self._readers[index].result() for index in fed), output]))


@contextmanager
def _failing_alone(document: StoredDocument) -> Iterator[None]:
    try:
        yield
    except GraphsvcError:
        raise
    except Exception as error:
        raise unreadable(error, document.origin.file) from error


def _recognise(document: StoredDocument, sources: Sequence[Source]) -> Source | None:
    return next((source for source in sources if source.recognise(document)), None)


def _parse_log(document: StoredDocument) -> Parsed:
    file = document.origin.file
    stream = LogStream(document.origin)
    # A crash leaves runs of NULs in a log; a binary file has them all over.
    if len(re.findall("\0+", document.head)) >= 16:
        raise UnrecognisedError("the file is binary, not text", file)
    for block in document.blocks():
        stream.feed_block(block)
    logged = stream.result()
    # In a job's log, nothing says which of its hosts a printed table came from.
    is_a_jobs = bool(logged and (document.origin.job or _shows_a_job(logged.records)))
    if (not is_a_jobs or document.origin.host) and (results := _embedded(document, logged)):
        # The errors that a host's tool prints are no job's.
        is_kept = is_a_jobs or (logged and logged.format != OUTPUT_FORMAT)
        return _merged([*results, logged] if logged and is_kept else results)
    if logged:
        return logged
    if quiet := _recognise(document, registry.QUIET_SOURCES):
        return quiet.parse(document)
    if document.problems:
        raise InputError(document.problems[0].cause, file)
    if not document.head.strip():
        raise UnrecognisedError("the file is empty", file)
    raise UnrecognisedError(NO_KNOWN_FORMAT, file)


def _shows_a_job(records: Records) -> bool:
    crashes = (
        each for each in records.events if each.kind == "rank_exit" or "raised" in each.facts
    )
    return bool(records.steps or records.ranks or records.processes or any(crashes))


def _embedded(document: StoredDocument, logged: Parsed | None) -> list[Parsed]:
    results, errors = [], []
    for source in registry.EMBEDDED_SOURCES:
        if source.recognise(document):
            try:
                results.append(source.parse(document))
            except InputError as error:
                errors.append(error)
    if errors and not results and not logged:
        raise errors[0]
    document.problems += [Problem(error.file, error.cause, error.line) for error in errors]
    return results


def _merged(results: list[Parsed]) -> Parsed:
    merged = Parsed("+".join(dict.fromkeys(each.format for each in results)))
    for each in results:
        merged.records.extend(each.records)
        for name, count in each.counts.items():
            # Formats tell of different events, but of the same hosts, processes and steps.
            so_far = merged.counts.get(name, 0)
            is_additive = name in ("events", "series")
            merged.counts[name] = so_far + count if is_additive else max(so_far, count)
    return merged


def _capped(problems: list[Problem], file: str) -> list[Problem]:
    if len(problems) <= MAX_PROBLEMS:
        return problems
    return [*problems[:MAX_PROBLEMS], Problem(file, "has more problems than are listed")]
