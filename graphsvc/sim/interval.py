"""All that a cluster puts out in one interval."""

import io
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from graphsvc.model.records import StepTable
from graphsvc.sim.alerts import Alert, payloads
from graphsvc.sim.jobs import Job, LoggedStep
from graphsvc.sim.scraper import Scrape

_MEASURES = ("step_time_s", "data_time_s", "compute_time_s", "comm_time_s")


class RecordedSteps(NamedTuple):
    job: Job
    steps: list[LoggedStep]

    def columns(self) -> dict[str, Any]:
        ranks = len(self.job.place.gpus)
        times = np.hstack([step.ranks for step in self.steps if step.ranks is not None]).round(4)
        return {
            "time": np.repeat([round(step.time, 3) for step in self.steps], ranks),
            "step": np.repeat([step.step for step in self.steps], ranks),
            "rank": np.tile(np.arange(ranks), len(self.steps)),
        } | dict(zip(_MEASURES, times, strict=True))

    def csv(self, header: bool) -> bytes:
        columns, place = self.columns(), self.job.place
        hosts = pa.array([place.cluster.hosts[host] for host in place.hosts.tolist()])
        columns["host"] = hosts.take(columns["rank"] // place.cluster.gpus_per_host)
        columns["job"] = pa.repeat(self.job.id, len(columns["rank"]))
        if self.job.stages > 1:
            columns["stage"] = self.job.stage_of_rank[columns["rank"]]
        text = io.BytesIO()
        text.write(f"{','.join(columns)}\n".encode() if header else b"")
        options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
        pyarrow.csv.write_csv(pa.table(columns), text, options)
        return text.getvalue()


@dataclass(frozen=True, slots=True)
class Interval:
    time: float  # its end, when the scrape was taken
    scrape: Scrape
    logs: dict[str, bytes]  # to append, by path within the folder
    dumps: dict[str, bytes]  # flight-recorder files, by path
    alerts: list[Alert]  # those that began or were resolved
    recorded: list[RecordedSteps]

    def alert_payloads(self) -> list[bytes]:
        return payloads(self.alerts)

    def step_records(self) -> dict[str, bytes]:
        """For each job, CSV with its header."""
        return {each.job.id: each.csv(header=True) for each in self.recorded}

    def step_tables(self) -> list[StepTable]:
        return [StepTable(each.job.id, pd.DataFrame(each.columns())) for each in self.recorded]
