"""Reads from the graph where each job ran."""

from collections.abc import Mapping
from dataclasses import replace
from sys import intern

from graphsvc.graph.database import Database, Row
from graphsvc.model import names
from graphsvc.model.placement import PlacedJob

_START_UP_S = 180.0


def placed_jobs(
    database: Database,
    cluster: str,
    since: float,
    at: float,
    known: Mapping[str, PlacedJob] | None = None,
) -> list[PlacedJob]:
    """The jobs that ran at some time between two moments, largest first.

    The ranks of a `known` job are not read again, as long as the same attempt is the one to judge.
    """
    known = known or {}
    starts = {job: each.start for job, each in known.items()}
    rows = database.read(
        "read/placed_jobs", cluster=cluster, since=since, at=at, start_up=_START_UP_S, known=starts
    )
    jobs = [
        replace(known[row["id"]], status=row["status"], end=row["end"], moment=row["moment"])
        if row["known"]
        else _placed(row)
        for row in rows
    ]
    return sorted(jobs, key=lambda job: (-len(job.ranks), job.id))


def _placed(row: Row) -> PlacedJob:
    places, stages = list(map(intern, row["places"])), row["stages"]
    return PlacedJob(
        row["id"],
        row["status"],
        row["start"] or None,
        row["end"],
        row["moment"],
        ranks=row["ranks"],
        gpus=[place if place.startswith("gpu/") else "" for place in places],
        hosts=[intern(names.owner_of(place)) for place in places],
        peer_groups=[intern(f"{s}/{m}") for s, m in zip(stages, row["models"], strict=True)],
        stages={rank: s for rank, s in zip(row["ranks"], stages, strict=True) if s >= 0},
        tcp_ranks=row["tcp_ranks"],
        no_gpudirect_ranks=row["no_gpudirect_ranks"],
        gpudirect_ranks=row["gpudirect_ranks"],
    )
