"""Completes what only joins across the files of a job."""

import re
from collections import defaultdict
from dataclasses import fields, replace
from functools import cache

from graphsvc.ingest.jobs.placement import place
from graphsvc.ingest.jobs.step_tables import step_table
from graphsvc.model.records import WHOLE_JOB, ProcessRecord, RankRecord, Records, StepTable


def merge_job_records(records: Records) -> None:
    """Leaves one record for each rank and communicator. Calling it again changes nothing."""
    _use_scheduler_ids(records)
    by_job: dict[str, dict[tuple[str, int], ProcessRecord]] = defaultdict(dict)
    for process in records.processes:
        known = by_job[process.job]
        other = known.get((process.host, process.pid))
        known[process.host, process.pid] = _one_process(other, process) if other else process
    jobs = {job: list(known.values()) for job, known in by_job.items()}
    _place_again({job: each for job, each in jobs.items() if not _is_placed(each)}, records)
    records.processes = [process for each in jobs.values() for process in each]
    for job, processes in jobs.items():
        if any(process.timings for process in processes):
            records.steps += _timed_collectives(job, processes, records.steps)
    records.ranks = _one_a_rank(records.ranks)
    records.communicators = list(
        {(each.job, each.id): each for each in records.communicators}.values()
    )
    records.problems = list(dict.fromkeys(records.problems))


def _use_scheduler_ids(records: Records) -> None:
    """An array task writes `slurm-7_2.out` but has an id of its own; `7+1` is a part of job 7."""
    arrays = {str(job.facts["array"]): job.job for job in records.jobs if "array" in job.facts}

    @cache
    def known(job: str) -> str:
        return arrays.get(job) or re.sub(r"^([0-9]+)\+[0-9]+$", r"\1", job)

    for listed in (
        records.jobs,
        records.ranks,
        records.steps,
        records.channels,
        records.communicators,
        records.collectives,
        records.processes,
    ):
        for record in listed:
            record.job = known(record.job)
    for event in records.events:
        if event.part.kind in ("job", "rank"):
            event.part = event.part._replace(owner=known(event.part.owner))


def _one_process(earlier: ProcessRecord, later: ProcessRecord) -> ProcessRecord:
    """NCCL's log tells more of a process than its Inspector does."""
    fuller = earlier if earlier.pci and not later.pci else later
    return replace(fuller, timings=later.timings or earlier.timings)


def _is_placed(processes: list[ProcessRecord]) -> bool:
    return len({process.rank for process in processes} - {None}) == len(processes)


def _place_again(jobs: dict[str, list[ProcessRecord]], records: Records) -> None:
    """What one file took for the whole job may be a part of it."""
    named = {(job, "world") for job in jobs} | {
        (job, membership.communicator)
        for job, processes in jobs.items()
        for process in processes
        for membership in process.memberships
    }
    records.ranks = [each for each in records.ranks if not (each.job in jobs and each.pci)]
    records.channels = [each for each in records.channels if each.job not in jobs]
    records.communicators = [c for c in records.communicators if (c.job, c.id) not in named]
    for processes in jobs.values():
        place(processes, records)


def _one_a_rank(ranks: list[RankRecord]) -> list[RankRecord]:
    """NCCL's word comes first, then the latest; an address stands in only for a missing name."""
    merged: dict[tuple[str, int], RankRecord] = {}
    for rank in sorted(ranks, key=lambda each: (bool(each.pci), not _is_address(each.host)))[::-1]:
        best = merged.setdefault((rank.job, rank.rank), rank)
        if best is rank:
            continue
        is_elsewhere = best.host and rank.host and best.host != rank.host
        for name in ("stage",) if is_elsewhere else _RANK_FIELDS:
            if getattr(best, name) in (None, "", ()):
                setattr(best, name, getattr(rank, name))
    return [merged[key] for key in sorted(merged)]


_RANK_FIELDS = tuple(each.name for each in fields(RankRecord))


def _is_address(host: str) -> bool:
    return "." in host or ":" in host


def _timed_collectives(
    job: str, processes: list[ProcessRecord], steps: list[StepTable]
) -> list[StepTable]:
    """The Inspector's times as steps, unless the job has steps of its own for each rank."""
    import numpy as np
    import pandas as pd

    tables = [table.rows for table in steps if table.job == job]
    placed = [process for process in processes if process.rank is not None]
    timings = [(process.rank, *timing) for process in placed for timing in process.timings]
    if not timings or any((rows["rank"] != WHOLE_JOB).any() for rows in tables):
        return []
    rows = pd.DataFrame(timings, columns=["rank", "step", "time", "comm_time_s"])
    if tables:  # the job's own step numbers replace those of the collectives
        logged = pd.concat(tables).dropna(subset="time").sort_values("time")
        places = np.searchsorted(logged["time"].to_numpy(), rows["time"].to_numpy())
        rows = rows.assign(place=places)[places < len(logged)]
        rows = rows.groupby(["place", "rank"], as_index=False)[["comm_time_s"]].mean()
        for name in ("step", "time"):
            rows[name] = logged[name].to_numpy()[rows["place"].to_numpy()]
    rows = rows.sort_values(["step", "rank"])
    columns = {name: rows[name].to_numpy() for name in ("step", "rank", "time", "comm_time_s")}
    return [step_table(job, columns)] if len(rows) else []
