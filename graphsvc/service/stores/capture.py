"""Saves a live cluster's window as a folder that `diagnose` reads. The service may be running."""

import gzip
import shutil
import tempfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pandas as pd

from graphsvc.ingest.collect.collector import Site
from graphsvc.ingest.collect.combining import together
from graphsvc.ingest.collect.prometheus import SETTLING
from graphsvc.ingest.saved import dump_records
from graphsvc.model.errors import InputError, NotFoundError
from graphsvc.model.records import JobRecord, Records, StepTable
from graphsvc.model.times import iso
from graphsvc.service.config import Config
from graphsvc.service.journal import Journal
from graphsvc.service.past import fetch_once, until
from graphsvc.service.stores.archive import Archive
from graphsvc.service.stores.sqlite import live_folder


def capture(config: Config, job: str, at: float, to: Path, folder: Path | None = None) -> list[str]:
    """Other jobs are saved too, since they are evidence. Returns the sources that failed."""
    if to.exists():
        raise InputError("is there already", str(to))
    failures: list[str] = []
    records = _gather(config, at, folder or live_folder(config.cluster), failures)
    known = records.job_ids
    if job not in known:
        why = (
            f"; {failures[0]}"
            if failures
            else f"; its jobs were: {', '.join(sorted(known)[:10]) or 'none'}"
        )
        raise NotFoundError(f"{config.cluster} had no job {job} at {iso(at)}{why}")
    try:
        with tempfile.TemporaryDirectory(dir=to.absolute().parent, prefix=".") as scratch:
            (unfinished := Path(scratch, "capture")).mkdir()
            _write(records, unfinished)
            shutil.move(unfinished, to)
    except OSError as error:
        raise InputError(error.strerror or str(error), str(to)) from error
    return failures


def _gather(config: Config, at: float, folder: Path, failures: list[str]) -> Records:
    start, kept = at - config.window_s, Records()
    if folder.is_dir():
        with closing(Archive(folder, config.retention, read_only=True)) as archive:
            kept = archive.read(start, at)
    site = Site(
        config.interval_s,
        config.window_s,
        config.zone,
        config.metrics,
        lambda: kept.jobs,
        job_labels=config.job_labels,
        catalogue=config.catalogue,
    )
    of_kind = {each.name: each.kind for each in config.sources}
    answers = fetch_once(config.sources, site, at + config.interval_s * SETTLING, failures)
    if kept.series:  # the store has the past of what these would give only the present of
        answers = {
            name: said if of_kind[name] == "prometheus" else replace(said, series=[])
            for name, said in answers.items()
        }
    records = until(together([kept, *answers.values()]), at)
    attempts = {(each.job, each.start): each for each in records.jobs}.values()
    records.jobs = [
        _as_of(each, at)
        for each in attempts
        if (each.start or 0) <= at and (each.end or at) >= start
    ]
    records.events = list({repr(replace(each, line=0)): each for each in records.events}.values())
    records.alerts = [alert for alert in records.alerts if (alert.start or 0) <= at]
    records.collectives = [each for each in records.collectives if (each.time or 0) <= at]
    journal = Journal()
    journal.add_steps(records.steps)
    journal.forget(start, start)
    records.steps = [StepTable(*each) for each in journal.steps.items()]
    return records


def _as_of(attempt: JobRecord, at: float) -> JobRecord:
    return replace(attempt, status="running", end=None) if (attempt.end or at) > at else attempt


def _write(records: Records, folder: Path) -> None:
    """Series go in several files, to keep each far below the size that can be read."""
    (folder / "series").mkdir()
    for signal in {batch.signal for batch in records.series}:
        batches = [batch for batch in records.series if batch.signal == signal]
        _save(Records(series=batches), folder / "series" / f"{signal.replace('/', '_')}.json.gz")
    _save(replace(records, series=[]), folder / "records.json.gz")
    if records.steps:
        steps = pd.concat(table.rows.assign(job=table.job) for table in records.steps)
        steps.to_csv(folder / "steps.csv.gz", index=False)


def _save(records: Records, path: Path) -> None:
    path.write_bytes(gzip.compress(dump_records(records), 1))
