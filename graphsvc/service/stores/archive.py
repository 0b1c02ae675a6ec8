"""The samples that a live cluster keeps on its own disk, for restarts and for past diagnoses."""

import io
import logging
import math
import zlib
from collections.abc import Container, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from graphsvc.ingest.collect.combining import only
from graphsvc.ingest.jobs.step_tables import step_table
from graphsvc.ingest.limits import MIB
from graphsvc.ingest.saved import dump_alerts, dump_records, load_records
from graphsvc.model.errors import BusyError, InputError
from graphsvc.model.records import Records, StepTable
from graphsvc.series.store import SeriesStore
from graphsvc.service.config import DAY_S, Retention
from graphsvc.service.flow import FIRING_S
from graphsvc.service.stores.sqlite import Storage

log = logging.getLogger(__name__)

FORMAT_VERSION = 2  # in 1, all steps were Parquet
_SCHEMA = """
CREATE TABLE kept (kind TEXT, source TEXT, job TEXT, first REAL, last REAL, body BLOB);
CREATE INDEX kept_by_time ON kept (last, first, kind, source, job)
"""
# Steps are Parquet or, after this mark, zlib of a line of names and their columns of doubles.
_PLAIN, _FEW_ROWS = b"COLS", 1000
_Row = tuple[str, str, str, float, float, bytes]
# The graph has the ranks and the jobs too, but a capture must do without it.
_OF_JOBS = ("jobs", "ranks", "communicators")


class Archive:
    """Series go to Parquet files. Steps, events and alerts go to SQLite."""

    def __init__(self, folder: Path, retention: Retention, *, read_only: bool = False) -> None:
        self._kept_s, self._most_bytes = retention.sample_days * DAY_S, retention.steps_mb * MIB
        self._series = SeriesStore(
            folder / "series", int(retention.series_mb * MIB), self._kept_s, read_only=read_only
        )
        self._storage = Storage(folder / "archive.sqlite", _SCHEMA, FORMAT_VERSION)
        self._said: dict[tuple[str, str], tuple[Records, float]] = {}
        self.start_afresh()

    def start_afresh(self) -> None:
        """For sources that begin again."""
        query = "SELECT source, job, max(last) FROM kept WHERE kind = 'steps' GROUP BY 1, 2"
        with self._storage.transaction() as sql:
            self._kept_until = {(source, job): last for source, job, last in sql.execute(query)}

    def without_kept_steps(self, source: str, records: Records) -> Records:
        """After a restart, each log is read from its beginning again."""
        tables = [
            _after(table, until) if (until := self._kept_until.get((source, table.job))) else table
            for table in records.steps
        ]
        return replace(records, steps=[table for table in tables if len(table.columns["time"])])

    def jobs_with_steps_from(self, sources: Container[str], since: float) -> set[str]:
        query = "SELECT DISTINCT source, job FROM kept WHERE last >= ? AND kind = 'steps'"
        with self._storage.transaction() as sql:
            return {job for source, job in sql.execute(query, (since,)) if source in sources}

    def keep(self, sources: dict[str, Records], now: float) -> None:
        """Raises `BusyError` if the disk cannot take it."""
        rows = [row for name, records in sources.items() for row in self._rows(name, records, now)]
        with self._storage.transaction() as sql:
            sql.executemany("INSERT INTO kept VALUES (?, ?, ?, ?, ?, ?)", rows)
        try:
            self._series.append((b for records in sources.values() for b in records.series), now)
        except OSError as error:
            raise BusyError(f"series cannot be stored: {error.strerror or error}") from error

    def read(self, start: float, end: float) -> Records:
        """With the alerts that may still have been firing, and the last word on each job."""
        query = """SELECT kind, source, job, body FROM kept
            WHERE last >= ?1 - ?3 AND first <= ?2 AND (last >= ?1 OR kind IN ('alerts', 'job'))
            ORDER BY rowid"""
        with self._storage.transaction() as sql:
            rows = sql.execute(query, (start, end, FIRING_S)).fetchall()
        found = Records(series=self._series.read(start, end))
        of_jobs = {(source, job): body for kind, source, job, body in rows if kind == "job"}
        wanted = [(kind, job, body) for kind, _, job, body in rows if kind != "job"]
        for kind, job, body in wanted + [("job", "", body) for body in of_jobs.values()]:
            try:
                found.extend(_decoded(kind, job, body))
            except (InputError, zlib.error, pa.ArrowException) as error:
                log.warning("%s: a damaged entry is skipped (%s)", self._storage.path, error)
        alerts = {alert.fingerprint: alert for alert in found.alerts}.values()
        found.alerts = [alert for alert in alerts if alert.firing or (alert.end or end) >= start]
        return found

    def prune(self, now: float) -> None:
        self._series.prune(now)
        self._said = {key: said for key, said in self._said.items() if now - said[1] < FIRING_S}
        self._kept_until = {
            key: last for key, last in self._kept_until.items() if last >= now - self._kept_s
        }
        surplus = """DELETE FROM kept WHERE rowid IN (
            SELECT id FROM (
                SELECT rowid AS id, sum(length(body) + 100) OVER (ORDER BY rowid DESC) AS newer
                FROM kept
            ) WHERE newer > ?)"""
        is_full = self._storage.size() > self._most_bytes
        with self._storage.transaction() as sql:
            sql.execute("DELETE FROM kept WHERE last < ?", (now - self._kept_s,))
            if is_full:
                sql.execute(surplus, (self._most_bytes,))

    def size(self) -> int:
        return self._series.size() + self._storage.size()

    def close(self) -> None:
        self._storage.close()

    def _rows(self, source: str, records: Records, now: float) -> Iterator[_Row]:
        by_job: dict[str, list[StepTable]] = {}
        for table in records.steps:
            by_job.setdefault(table.job, []).append(table)
        for job, tables in by_job.items():
            columns = _joined(tables)
            ends = (each.reduce(columns["time"], initial=np.nan) for each in (np.fmin, np.fmax))
            yield "steps", source, job, *_span(ends, now), _packed(columns)
        if records.events or records.collectives:
            times = [each.time for each in records.events] + [c.time for c in records.collectives]
            body = _encoded(only(records, ("events", "collectives")))
            yield "events", source, "", *_span(times, now), body
        if records.alerts:
            yield "alerts", source, "", now, now, zlib.compress(dump_alerts(records.alerts), 1)
        for job, said in _by_job(records).items():
            before, when = self._said.get((source, job), (None, now))
            if said != before or now - when > FIRING_S / 2:
                self._said[source, job] = said, now
                yield "job", source, job, now, now, _encoded(said)


def _after(table: StepTable, time: float) -> StepTable:
    later = table.columns["time"] > time
    return StepTable(table.job, {name: each[later] for name, each in table.columns.items()})


def _joined(tables: list[StepTable]) -> dict[str, NDArray[Any]]:
    parts = [table.columns for table in tables]
    return (
        {
            name: np.concatenate(
                [part.get(name, np.full(len(part["time"]), np.nan)) for part in parts]
            )
            for name in dict.fromkeys(name for part in parts for name in part)
        }
        if len(parts) > 1
        else parts[0]
    )


def _packed(columns: dict[str, NDArray[Any]]) -> bytes:
    """For a few rows, Parquet would take ten times as long, and ten times the room."""
    if len(columns["time"]) <= _FEW_ROWS:
        values = np.array(list(columns.values()), "<f8").tobytes()
        return _PLAIN + zlib.compress(orjson.dumps(list(columns)) + b"\n" + values, 1)
    body = io.BytesIO()
    pq.write_table(pa.table(columns), body, compression="zstd")
    return body.getvalue()


def _unpacked(job: str, body: bytes) -> StepTable:
    if not body.startswith(_PLAIN):
        return StepTable(job, pd.read_parquet(io.BytesIO(body)))
    header, _, values = zlib.decompress(body.removeprefix(_PLAIN)).partition(b"\n")
    names = orjson.loads(header)
    columns = np.frombuffer(values, "<f8").reshape(len(names), -1)
    return step_table(job, dict(zip(names, columns, strict=True)))


def _by_job(records: Records) -> dict[str, Records]:
    jobs: dict[str, Records] = {}
    for name in _OF_JOBS:
        for record in getattr(records, name):
            if getattr(record, "status", "") != "pending":
                if record.job not in jobs:
                    jobs[record.job] = Records()
                getattr(jobs[record.job], name).append(record)
    return jobs


def _span(times: Iterable[float | None], now: float) -> tuple[float, float]:
    known = [now if time is None or math.isnan(time) else min(float(time), now) for time in times]
    return min(known), max(known)


def _encoded(records: Records) -> bytes:
    return zlib.compress(dump_records(records), 1)


def _decoded(kind: str, job: str, body: bytes) -> Records:
    if kind == "steps":
        return Records(steps=[_unpacked(job, body)])
    return load_records(zlib.decompress(body), kind)
