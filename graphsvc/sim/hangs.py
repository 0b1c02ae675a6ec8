"""What PyTorch writes when a collective times out.

The culprit's host waits for it in their tensor-parallel group. Every other rank waits for that host
in its data-parallel group, so the waits must be followed across groups.
"""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
import orjson

from graphsvc.sim.jobs import Job
from graphsvc.sim.logs import Journal, stamp

TIMEOUT_S = 600.0
ELEMENTS = 16_777_216
Dumps: TypeAlias = Literal["none", "all", "all_but_culprit"]


class Standing(NamedTuple):
    """Where one rank stands in one process group."""

    id: int
    name: str
    description: str
    members: range
    completed: int
    waiting_in: str  # an operation, or ""

    @property
    def enqueued(self) -> int:
        return self.completed + bool(self.waiting_in)


@dataclass(frozen=True, slots=True)
class Stuck:
    job: Job
    since: float
    culprit: int
    mismatch: bool  # the culprit does arrive, with another operation

    def standings(self, rank: int) -> list[Standing]:
        width, ranks = self.job.place.cluster.gpus_per_host, len(self.job.place.gpus)
        host, index = divmod(rank, width)
        with_culprit, step = host == self.culprit // width, self.job.step
        operation = "all_reduce" if with_culprit else ""
        if rank == self.culprit:
            operation = "all_gather" if self.mismatch else ""
        peers = range(host * width, (host + 1) * width)
        done = 8 * step + (7 if with_culprit else 8)
        tensor = (str(1 + width + host), "TENSOR_MODEL_PARALLEL_GROUP", peers, done, operation)
        data = (str(1 + index), "DATA_PARALLEL_GROUP", range(index, ranks, width), step)
        return [Standing(1, *tensor), Standing(2, *data, "" if with_culprit else "all_reduce")]


def report(journal: Journal, stuck: Stuck, dumps: Dumps, rng: np.random.Generator) -> None:
    job = stuck.job
    late = np.sort(rng.uniform(0, 0.1, len(job.place.gpus)))
    for rank, delay in zip(rng.permutation(len(late)).tolist(), late.tolist(), strict=True):
        standings = stuck.standings(rank)
        for group in standings:
            if group.waiting_in:
                journal.log(job, _watchdog_lines(rank, group, stuck.since, delay))
        if job.logs and (dumps == "all" or (dumps != "none" and rank != stuck.culprit)):
            file = f"jobs/{job.id}/flight-recorder/nccl_trace_rank_{rank}.json"
            journal.dumps[file] = orjson.dumps(_dump(standings, stuck.since))


def _watchdog_lines(rank: int, group: Standing, since: float, delay: float) -> str:
    time = stamp(since + TIMEOUT_S + delay, "%m%d %H:%M:%S.%f")
    head, local = f"[rank{rank}]:[E{time}000 ProcessGroupNCCL.cpp", group.members.index(rank)
    operation = group.waiting_in.replace("_", "").upper()
    return (
        f"{head}:633] [Rank {local}] Watchdog caught collective operation timeout: "
        f"WorkNCCL(SeqNum={group.enqueued}, OpType={operation}, NumelIn={ELEMENTS}, "
        f"NumelOut={ELEMENTS}, Timeout(ms)={TIMEOUT_S * 1000:.0f}) "
        f"ran for {(TIMEOUT_S + delay) * 1000:.0f} milliseconds before timing out.\n"
        f"{head}:2271] [PG ID {group.id} PG GUID {group.name}({group.description}) Rank {local}]  "
        f"failure detected by watchdog at work sequence id: {group.enqueued} PG status: "
        f"last enqueued work: {group.enqueued}, last completed work: {group.completed}\n"
    )


def _dump(standings: list[Standing], since: float) -> dict[str, Any]:
    operations = [(group, group.completed, "") for group in reversed(standings)]
    operations += [(g, g.enqueued, g.waiting_in) for g in standings if g.waiting_in]
    return {
        "version": "2.9",
        "pg_config": {
            g.name: {"name": g.name, "desc": g.description, "ranks": str(list(g.members))}
            for g in standings
        },
        "pg_status": {
            str(g.id): {
                "last_enqueued_collective": str(g.enqueued),
                "last_started_collective": str(g.enqueued),
                "last_completed_collective": str(g.completed),
            }
            for g in standings
        },
        "entries": [
            {
                "record_id": record,
                "pg_id": group.id,
                "process_group": [group.name, group.description],
                "collective_seq_id": sequence,
                "p2p_seq_id": 0,
                "op_id": sequence,
                "profiling_name": f"nccl:{waiting_in or 'all_reduce'}",
                "time_created_ns": int((since - 0.1 * (len(operations) - record)) * 1e9),
                "input_sizes": [[ELEMENTS]],
                "output_sizes": [[ELEMENTS]],
                "input_dtypes": ["BFloat16"],
                "output_dtypes": ["BFloat16"],
                "state": "started" if waiting_in else "completed",
                "retired": not waiting_in,
                "timeout_ms": int(TIMEOUT_S * 1000),
                "is_p2p": False,
            }
            for record, (group, sequence, waiting_in) in enumerate(operations)
        ],
    }
