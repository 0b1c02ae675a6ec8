"""Reads incident folders, archives and single files into one set of records."""

import os
import re
import shutil
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, tzinfo
from functools import partial
from itertools import chain
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory, mkdtemp
from typing import TYPE_CHECKING

from graphsvc.faults.catalogue import CATALOGUE, Catalogue
from graphsvc.ingest.collect import archives
from graphsvc.ingest.collect.clocks.leftovers import without_leftovers
from graphsvc.ingest.collect.clocks.settle import on_one_clock
from graphsvc.ingest.collect.clocks.zones import READ_AS, settle_zone
from graphsvc.ingest.collect.newest import newest_time
from graphsvc.ingest.collect.origins import STANDARD_INPUT, folder_parts, origin_of
from graphsvc.ingest.collect.owners import Owners, name_jobs, ownerless_parts
from graphsvc.ingest.collect.walking import is_hidden, walk
from graphsvc.ingest.document import StoredDocument, document_from_bytes, document_from_path
from graphsvc.ingest.jobs.merge import merge_job_records
from graphsvc.ingest.limits import MIB
from graphsvc.ingest.metrics.sources import QUERY_FORMAT
from graphsvc.ingest.read import NO_KNOWN_FORMAT, UnrecognisedError, is_log, parse
from graphsvc.ingest.source import Origin, Parsed
from graphsvc.ingest.timestamps import LATEST
from graphsvc.model import names
from graphsvc.model.errors import InputError
from graphsvc.model.records import Problem, Records
from graphsvc.model.tasks import Spread

if TYPE_CHECKING:
    from graphsvc.ingest.metrics.metric import Metric

Progress = Callable[[str, int, int], None]  # the file, how many are done, how many there are

_SUFFIXES = re.compile(r"(\.(tar|t?gz|t?bz2|t?xz|zip|txt|log|out|csv|jsonl?|xml))+$", re.I)
_DATED = re.compile(r"20\d\d-\d\d-\d\d[T ]|:\d\d 20\d\d\]")
_TASK_BYTES = 4 * MIB  # small files travel together, up to this much
_LARGEST_SENT = 256 * MIB  # a larger file is read here, where it can stream
_STDIN = "stdin"
NO_OWNER = "does not name its host or switch; put it under hosts/<name>/ or switches/<name>/"


@dataclass(slots=True)
class Snapshot:
    name: str
    records: Records = field(default_factory=Records)
    files: list[tuple[str, str]] = field(default_factory=list)  # each with its format
    unrecognised: list[str] = field(default_factory=list)
    why_unrecognised: dict[str, str] = field(default_factory=dict)  # where there is more to say
    now: float | None = None
    corrections: list[str] = field(default_factory=list)  # times corrected, or data set aside


@dataclass(frozen=True, slots=True)
class _File:
    path: Path
    origin: Origin


def read_paths(
    paths: Sequence[str | Path],
    *,
    timezone: tzinfo = UTC,
    extra_metrics: Sequence["Metric"] = (),
    progress: Progress | None = None,
    spread: Spread | None = None,
    catalogue: Catalogue = CATALOGUE,
    job: str | None = None,
    job_labels: tuple[str, ...] = (),
) -> Snapshot:
    """A file that cannot be used becomes a problem. It is an error only if none can.

    Of files from several days, those of the newest day count, or those of the `job`'s day.
    """
    given = list(dict.fromkeys(map(Path, paths)))
    if not given:
        raise InputError("no file or folder was given")
    snapshot = Snapshot(_name_of(given))
    with TemporaryDirectory(prefix="graphsvc-") as scratch:
        problems = snapshot.records.problems
        found = (file for path in given for file in _files(path, timezone, Path(scratch), problems))
        files = list({os.path.realpath(file.path): file for file in found}.values())
        reader = _Reader(snapshot, extra_metrics, progress, spread)
        reader.read_all(
            [
                _File(f.path, replace(f.origin, catalogue=catalogue, job_labels=job_labels))
                for f in files
            ]
        )
        reader.place_ownerless()
        if timezone is UTC:  # the default itself: a zone that the user named is another object
            reader.find_zone()
        if not reader.results:
            raise _nothing_usable(snapshot, given)
        results = sorted(reader.results.items(), key=lambda item: item[0].origin.file)
        name_jobs([parsed.records for _, parsed in results], snapshot.name)
        named = [(file.origin.file, parsed.records) for file, parsed in results]
        kept, left_over = without_leftovers(named, job)
        snapshot.records.extend(_in_labels(results, kept, extra_metrics))
    for (file, parsed), records in zip(results, kept, strict=True):
        snapshot.files.append((file.origin.file, parsed.format))
        snapshot.records.extend(records)
        if any(not part.uid for part in ownerless_parts(parsed.records)):
            problems.append(Problem(file.origin.file, NO_OWNER))
    merge_job_records(snapshot.records)
    snapshot.unrecognised.sort()
    snapshot.records, snapshot.now, corrected = on_one_clock(snapshot.records)
    snapshot.corrections += [*left_over, *corrected]
    return snapshot


class _Reader:
    def __init__(
        self,
        snapshot: Snapshot,
        metrics: Sequence["Metric"],
        progress: Progress | None,
        spread: Spread | None,
    ) -> None:
        self._snapshot, self._metrics, self._progress = snapshot, metrics, progress
        self._spread = spread
        self.results: dict[_File, Parsed] = {}
        self._logs: set[Path] = set()

    def read_all(self, files: list[_File]) -> None:
        outcomes = (each for wave in self._waves(files) for each in self._outcomes(wave))
        for done, (file, outcome) in enumerate(outcomes, 1):
            self._keep(file, outcome)
            if self._progress:
                self._progress(file.origin.file, done, len(files))

    def place_ownerless(self) -> None:
        """Reads again each file whose host or switch only the other files can tell."""
        ownerless = {
            file: each.records
            for file, each in self.results.items()
            if ownerless_parts(each.records)
        }
        if not ownerless:
            return
        owners = Owners(self._so_far())
        formats = Counter(parsed.format for parsed in self.results.values())
        for file, said in ownerless.items():
            is_alone = formats[self.results[file].format] == 1
            origin = owners.place(file.origin, self._head_if_log(file), said, is_alone)
            if origin != file.origin:
                del self.results[file]
                placed = replace(file, origin=origin)
                self._keep(placed, self._read(placed))

    def find_zone(self) -> None:
        """Reads the files again in another zone, if the sources with absolute times show one."""
        again: dict[_File, Parsed] = {}

        def read_in(zone: tzinfo) -> dict[_File, Records]:
            files = [file for file, each in self.results.items() if each.format != QUERY_FORMAT]
            moved = [replace(file, origin=replace(file.origin, timezone=zone)) for file in files]
            for file, (_, outcome) in zip(files, self._outcomes(moved), strict=True):
                if isinstance(outcome, Parsed):
                    again[file] = outcome
            return {file: parsed.records for file, parsed in again.items()}

        records = {file: parsed.records for file, parsed in self.results.items()}
        logs = {file for file in records if file.path in self._logs}
        if found := settle_zone(records, logs, read_in):
            zone, local = found
            self.results |= {file: again[file] for file in local}
            note = READ_AS(file=local[0].origin.file, count=len(local), zone=str(zone))
            self._snapshot.corrections.append(note)

    def _waves(self, files: list[_File]) -> Iterator[list[_File]]:
        """Logs wait for the other files, whose times settle dates that have no year."""
        others: list[_File] = []
        dated: list[_File] = []
        undated: list[_File] = []
        for file in files:
            if head := self._head_if_log(file):
                (dated if _DATED.search(head) else undated).append(file)
                self._logs.add(file.path)
            else:
                others.append(file)
        yield others
        for logs in filter(None, (dated, undated)):
            near = newest_time(self._so_far())
            yield [
                replace(log, origin=replace(log.origin, near=near or log.origin.near))
                for log in logs
            ]

    def _head_if_log(self, file: _File) -> str:
        with suppress(InputError):  # reading it will report that
            document = document_from_path(file.path, file.origin)
            return document.head if is_log(document, self._metrics) else ""
        return ""

    def _outcomes(self, files: list[_File]) -> Iterator[tuple[_File, Parsed | InputError]]:
        """Whatever was not sent to a worker is read here, in its turn."""
        from_workers: Iterable[Parsed | InputError | None] = [None] * len(files)
        if self._spread:
            tasks = (partial(_parse_sent, sent, self._metrics) for sent in _bundles(files))
            from_workers = chain.from_iterable(self._spread(tasks))
        for file, outcome in zip(files, from_workers, strict=True):
            yield file, outcome or self._read(file)

    def _read(self, file: _File) -> Parsed | InputError:
        return _outcome(partial(document_from_path, file.path, file.origin), self._metrics)

    def _keep(self, file: _File, outcome: Parsed | InputError) -> None:
        name = file.origin.file
        if isinstance(outcome, UnrecognisedError):
            self._snapshot.unrecognised.append(name)
            if outcome.cause != NO_KNOWN_FORMAT:
                self._snapshot.why_unrecognised[name] = outcome.cause
        elif isinstance(outcome, InputError):
            self._snapshot.records.problems.append(Problem(name, outcome.cause, outcome.line))
        else:
            self.results[file] = outcome

    def _so_far(self) -> Records:
        records = Records()
        for parsed in self.results.values():
            records.extend(parsed.records)
        return records


def _in_labels(
    results: list[tuple[_File, Parsed]], kept: list[Records], metrics: Sequence["Metric"]
) -> Records:
    exports = {
        file: records
        for (file, parsed), records in zip(results, kept, strict=True)
        if parsed.format == QUERY_FORMAT
    }
    is_scheduled = any(records.jobs for records in kept)
    owners = {gpu.host for each in exports.values() for gpu in each.gpus}
    owners |= {nic.host for each in exports.values() for nic in each.nics}
    if not exports or (is_scheduled and not any(map(names.stands_in, owners))):
        return Records()
    from graphsvc.ingest.collect.saved_labels import told_by_labels  # it loads an HTTP client

    told = told_by_labels(exports, lambda f: document_from_path(f.path, f.origin).utf8(), metrics)
    logged = {job for records in kept for job in records.job_ids}
    # A scheduler knows better, and logs that call their job otherwise would make two of it.
    if is_scheduled or not logged <= {each.job for each in told.jobs}:
        told.jobs = []
    return told


def _outcome(
    document: Callable[[], StoredDocument], metrics: Sequence["Metric"]
) -> Parsed | InputError:
    try:
        return parse(document(), metrics)
    except InputError as error:
        return error


def _bundles(files: list[_File]) -> Iterator[list[tuple[bytes, Origin] | None]]:
    """The files' bytes, since workers need share no file system. None for one that stays."""
    bundle: list[tuple[bytes, Origin] | None] = []
    size = 0
    for file in files:
        bundle.append(None)
        with suppress(OSError):  # reading it here will report that
            if file.path.is_file() and file.path.stat().st_size <= _LARGEST_SENT:
                bundle[-1] = (data := file.path.read_bytes()), file.origin
                size += len(data)
        if size >= _TASK_BYTES:
            yield bundle
            bundle, size = [], 0
    if bundle:
        yield bundle


def _parse_sent(
    bundle: list[tuple[bytes, Origin] | None], metrics: Sequence["Metric"]
) -> list[Parsed | InputError | None]:
    return [
        _outcome(partial(document_from_bytes, *sent), metrics) if sent else None for sent in bundle
    ]


def _files(path: Path, timezone: tzinfo, scratch: Path, problems: list[Problem]) -> Iterator[_File]:
    def file(path: Path, label: str, parts: Sequence[str], modified: float) -> _File:
        near = modified if 0 < modified < LATEST else None
        return _File(path, origin_of(label, parts, timezone, near))

    try:
        label = str(path)
        if path == STANDARD_INPUT or path.is_fifo():
            label, path = _STDIN if path == STANDARD_INPUT else label, _spooled(path, scratch)
        modified = path.stat().st_mtime
    except OSError as error:
        raise InputError(error.strerror or str(error), str(path)) from error
    if path.is_dir():
        for inner in walk(path, problems):
            parts = (*folder_parts(path), *inner.parts)
            yield file(Path(inner.path), "/".join(inner.parts), parts, inner.status.st_mtime)
    elif archives.is_archive(path):
        members = archives.unpack(path, Path(mkdtemp(dir=scratch)), problems)
        for member in members:
            parts = PurePosixPath(member.name).parts
            if parts and not any(map(is_hidden, parts)):
                yield file(member.path, "/".join(parts), parts, member.modified)
    else:
        yield file(path, label, (*folder_parts(path.parent), path.name), modified)


def _spooled(pipe: Path, scratch: Path) -> Path:
    """A pipe can be read only once, and may hold more than memory does."""
    copy = Path(mkdtemp(dir=scratch), _STDIN)
    source = nullcontext(sys.stdin.buffer) if pipe == STANDARD_INPUT else pipe.open("rb")
    with source as stream, copy.open("wb") as saved:
        shutil.copyfileobj(stream, saved)
    return copy


def _name_of(paths: list[Path]) -> str:
    if not (paths := [path for path in paths if path != STANDARD_INPUT]):
        return _STDIN
    common = Path(os.path.commonpath([path.resolve() for path in paths]))
    name = common.name if common.is_dir() else _SUFFIXES.sub("", common.name)
    return name or "snapshot"


def _nothing_usable(snapshot: Snapshot, given: list[Path]) -> InputError:
    if snapshot.records.problems:
        first = snapshot.records.problems[0]
        return InputError(first.cause, first.file, first.line)
    if len(snapshot.unrecognised) == len(snapshot.why_unrecognised) == 1:
        file, cause = snapshot.why_unrecognised.popitem()
        return InputError(cause, file)
    cause = "has nothing in a format that graphsvc reads; docs/sources.md lists them"
    return InputError(cause, ", ".join(map(str, given[:3])))
