"""Watches files, folders and globs, and reads only what has changed in them."""

import glob
import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from graphsvc.ingest.collect.collector import Collector, Site
from graphsvc.ingest.collect.combining import SAMPLES, only, together
from graphsvc.ingest.collect.files import NO_OWNER
from graphsvc.ingest.collect.following import Cursor, Follower
from graphsvc.ingest.collect.origins import folder_parts, origin_of
from graphsvc.ingest.collect.owners import ownerless_parts
from graphsvc.ingest.collect.placement import Placement
from graphsvc.ingest.collect.ranks import Ranks
from graphsvc.ingest.collect.settings import FilesSource
from graphsvc.ingest.collect.walking import Found, Identity, Listings, identity, walk
from graphsvc.ingest.metrics.exposition import TextParser
from graphsvc.ingest.read import UnrecognisedError, unreadable
from graphsvc.ingest.source import Origin
from graphsvc.model import names
from graphsvc.model.errors import SourceError
from graphsvc.model.records import Problem, Records


@dataclass(slots=True)
class _Watched:
    follower: Follower
    found: float
    formats: set[str] = field(default_factory=set)
    ranks: Ranks = field(default_factory=Ranks)
    heard: dict[str, float] = field(default_factory=dict)  # when each job last had a row
    trouble: list[Problem] = field(default_factory=list)  # until the file is read again


class FilesCollector(Collector):
    def __init__(self, settings: FilesSource, site: Site) -> None:
        self._settings, self._site = settings, site
        self._placement = Placement(site)
        self._scrapes = TextParser(site.metrics)
        self._watched: dict[str, _Watched] = {}
        self._listings = Listings()
        self._origins: dict[str, Origin] = {}
        self._cursors: dict[Identity, Cursor] = {}

    def collect(self, now: float) -> Records:
        news = Records()
        found = {each.path: each for each in self._matches(news.problems)}
        if not found and news.problems:
            raise SourceError(str(news.problems[0]))
        known = self._origins
        self._origins = {path: known.get(path) or self._origin(found[path]) for path in found}
        # In order of name, so that a log is read to its end before its rotated self is met.
        files = [(path, found[path].status, self._origins[path]) for path in sorted(found)]
        # A folder of logs holds those of years. A hung job's are silent too, but it is listed.
        current = {"", *self._running()}
        current |= {
            origin.job
            for _, status, origin in files
            if now - status.st_mtime <= self._site.window_s
        }
        for path, status, origin in files:
            if origin.job not in current:
                continue
            if path not in self._watched:
                follower = Follower(Path(path), origin, self._site, self._scrapes)
                self._watched[path] = _Watched(follower, now)
            watched = self._watched[path]
            watched.found = now
            if watched.follower.has_news(status):
                news.extend(self._read(watched, status, origin, now))
            news.problems += watched.trouble
        present = {identity(status): path for path, status, _ in files}
        self._forget(now)
        self._cursors = {
            at: each for at, each in self._cursors.items() if present.get(at) in self._watched
        }
        return self._placement.around(news)

    def _running(self) -> Iterator[str]:
        for job in self._site.scheduled():
            if job.status == "running":
                yield from (job.job, str(job.facts.get("array", "")))

    def _read(
        self, watched: _Watched, status: os.stat_result, origin: Origin, now: float
    ) -> Records:
        try:
            results = watched.follower.read(status, self._cursors, now)
        except UnrecognisedError:
            results = []
        except Exception as error:
            results, watched.trouble = [], [Problem(origin.file, unreadable(error).cause)]
        for parsed in results:
            if watched.follower.is_rows:
                watched.heard |= dict.fromkeys(parsed.records.job_ids, now)
                watched.ranks.add(parsed.records)
                parsed.records = watched.ranks.of(parsed.records)
            self._placement.put((origin.file, parsed.format), parsed.records)
            watched.formats.add(parsed.format)
        read = together(parsed.records for parsed in results)
        if results:
            is_ownerless = any(not part.uid for part in ownerless_parts(read))
            watched.trouble = [Problem(origin.file, NO_OWNER)] if is_ownerless else []
        return only(read, (*SAMPLES, "problems"))

    def _forget(self, now: float) -> None:
        """A file is away for a moment while it is rotated. One that stays may outlive its jobs."""
        start, running = now - self._site.window_s, set(self._running())
        for path, watched in list(self._watched.items()):
            if watched.found < start:
                for format_name in self._watched.pop(path).formats:
                    self._placement.drop((path, format_name))
            elif over := {job for job, at in watched.heard.items() if at < start} - running:
                watched.heard = {job: at for job, at in watched.heard.items() if job not in over}
                for format_name in watched.formats:
                    self._placement.put((path, format_name), watched.ranks.without(over))

    def _origin(self, file: Found) -> Origin:
        origin = origin_of(file.path, file.parts, self._site.timezone, None)
        host = origin.host or names.short_host(self._settings.host)
        job = origin.job or self._settings.job
        return replace(
            origin,
            host=host,
            job=job,
            job_labels=self._site.job_labels,
            catalogue=self._site.catalogue,
        )

    def _matches(self, problems: list[Problem]) -> Iterator[Found]:
        """Each file, with the end of its path that may name its host or job."""
        for pattern in self._settings.paths:
            paths = [pattern] if pattern.exists() else _expanded(pattern)
            if not paths and not _fixed_part(pattern).exists():
                problems.append(Problem(str(_fixed_part(pattern)), "no such file or folder"))
            for path in paths:
                with suppress(FileNotFoundError):
                    status = path.stat()
                    if stat.S_ISREG(status.st_mode):
                        yield Found(str(path), (*folder_parts(path.parent), path.name), status)
                    elif stat.S_ISDIR(status.st_mode):
                        yield from walk(path, problems, folder_parts(path), self._listings)
        self._listings.forget_unused()


def _expanded(pattern: Path) -> list[Path]:
    return list(map(Path, glob.glob(str(pattern), recursive=True)))  # noqa: PTH207 - it is absolute


def _fixed_part(pattern: Path) -> Path:
    """A glob may match nothing yet, but the folder above it must be there."""
    return next(each for each in (pattern, *pattern.parents) if not glob.has_magic(str(each)))
