"""Rewrites an incident's folder as a flawed site would have recorded it.

The folder has `metrics/*.json.gz` from Prometheus' range API, `slurm-JOB.out`, `squeue.json`,
`jobs/JOB/steps.csv` and `hosts/HOST/dmesg.txt`. Times in its logs are UTC.
"""

import gzip
import json
import re
import shutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import pairwise
from pathlib import Path
from random import Random
from typing import Any

import pandas as pd

from graphsvc.ingest.hostlist import expand_hostlist

Series = dict[str, Any]  # "metric" and "values", as Prometheus gives them

_SWITCH_METRICS = ("nvswitch_", "infiniband_switch_")
_CABLING = ("switches", "ibnetdiscover.txt", "topology.conf", "inventory.csv", "hosts/*/lldp.json")
_STAMPS = {
    r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d": "%Y-%m-%d %H:%M:%S",
    r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d": "%Y-%m-%dT%H:%M:%S",
    r"\w{3} \w{3} [ \d]\d \d\d:\d\d:\d\d \d{4}": "%a %b %d %H:%M:%S %Y",
    r"(?<=[IWE])\d{4} \d\d:\d\d:\d\d": "%m%d %H:%M:%S",
}


@dataclass
class Case:
    folder: Path
    answer: dict[str, Any]
    random: Random

    def jobs(self) -> dict[str, list[str]]:
        """The hosts of each."""
        listed = json.loads((self.folder / "squeue.json").read_text())["jobs"]
        return {str(job["job_id"]): expand_hostlist(job["nodes"]) for job in listed if job["nodes"]}

    def times(self) -> list[float]:
        return sorted({at for series in _temperatures(self) for at, _ in series["values"]})

    def faulty_host(self) -> str:
        """That of the fault, or else any of a job's."""
        hosts = sorted({host for hosts in self.jobs().values() for host in hosts})
        roots = " ".join(root for fault in self.answer["faults"] for root in fault["roots"])
        return next((host for host in hosts if host in roots), self.random.choice(hosts))

    def remove(self, *patterns: str) -> None:
        for path in [path for pattern in patterns for path in self.folder.glob(pattern)]:
            (shutil.rmtree if path.is_dir() else Path.unlink)(path)

    def change_series(self, change: Callable[[Series], Iterable[Series]], *prefixes: str) -> None:
        for path in sorted(self.folder.glob("metrics/*.json.gz")):
            if path.name.startswith(prefixes or ""):
                found = read_series(path)
                write_series(path, [new for series in found for new in change(series)])


def read_series(path: Path) -> list[Series]:
    found: list[Series] = json.loads(gzip.decompress(path.read_bytes()))["data"]["result"]
    return found


def write_series(path: Path, series: list[Series]) -> None:
    answer = {"status": "success", "data": {"resultType": "matrix", "result": series}}
    path.write_bytes(gzip.compress(json.dumps(answer).encode(), compresslevel=1))


def _target(series: Series) -> str:
    return str(series["metric"].get("instance"))


def scraped_every(seconds: int, case: Case, *prefixes: str) -> None:
    """Each target at its own phase. The store repeats a value for five minutes."""
    salt = case.random.random()

    def change(series: Series) -> Iterable[Series]:
        phase, held, values = Random(f"{salt} {_target(series)}").randrange(seconds), None, []
        turn = (series["values"][0][0] - phase) // seconds
        for at, value in series["values"]:
            if (at - phase) // seconds != turn:
                turn, held = (at - phase) // seconds, (at, value)
            if held and at - held[0] <= 300:
                values.append([at, held[1]])
        yield series | {"values": values}

    case.change_series(change, *prefixes)


def lost_scrapes(case: Case, filled: bool = False) -> None:
    salt = case.random.random()

    def change(series: Series) -> Iterable[Series]:
        lost, values = Random(f"{salt} {_target(series)}"), []
        for at, value in series["values"]:
            if lost.random() > 0.2:
                values.append([at, value])
            elif filled and values:
                values.append([at, values[-1][1]])
        yield series | {"values": values}

    case.change_series(change)


def two_replicas(case: Case) -> None:
    """The second scrapes a step later."""

    def change(series: Series) -> Iterable[Series]:
        rows = series["values"]
        later = [[at, value] for (at, _), (_, value) in zip(rows[1:], rows, strict=False)]
        for replica, values in enumerate((rows, later)):
            labels = series["metric"] | {"prometheus_replica": f"prometheus-{replica}"}
            yield {"metric": labels, "values": values}

    case.change_series(change)


def late_store(case: Case) -> None:
    end = case.times()[-1] - 180
    case.change_series(lambda s: [s | {"values": [row for row in s["values"] if row[0] <= end]}])


def frozen_exporter(case: Case) -> None:
    """That of a host with no fault repeats itself for the last ten minutes."""
    hosts = sorted(
        {host for hosts in case.jobs().values() for host in hosts} - {case.faulty_host()}
    )
    host, since = case.random.choice(hosts), case.times()[-1] - 600

    def change(series: Series) -> Iterable[Series]:
        for before, row in pairwise(series["values"]):
            if row[0] > since and series["metric"]["Hostname"] == host:
                row[1] = before[1]
        yield series

    case.change_series(change, "DCGM")


def hidden_zeros(case: Case) -> None:
    """An error counter, or the Xid gauge, appears with its first error."""

    def change(series: Series) -> Iterable[Series]:
        if re.search("err|replay|down", series["metric"]["__name__"], re.IGNORECASE):
            series["values"] = [row for row in series["values"] if float(row[1])]
        return [series] if series["values"] else []

    case.change_series(change)


def old_export(case: Case) -> None:
    age = 29 * 86_400
    old = [s | {"values": [[at - age, v] for at, v in s["values"]]} for s in _temperatures(case)]
    write_series(case.folder / "metrics" / "old.json.gz", old)


def _temperatures(case: Case) -> list[Series]:
    return read_series(case.folder / "metrics" / "DCGM_FI_DEV_GPU_TEMP.json.gz")


def _move_stamps(path: Path, seconds: float) -> None:
    def moved(spelling: str, stamp: re.Match[str]) -> str:
        at = datetime.strptime(stamp[0], spelling).replace(tzinfo=UTC)
        return (at + timedelta(seconds=seconds)).strftime(spelling)

    text = path.read_text()
    for pattern, spelling in _STAMPS.items():
        text = re.sub(pattern, partial(moved, spelling), text)
    path.write_text(text)


def local_time(hours: float, case: Case) -> None:
    for path in [*case.folder.glob("slurm-*.out"), *case.folder.glob("hosts/*/dmesg.txt")]:
        _move_stamps(path, hours * 3600)


def clock_off(seconds: float, case: Case) -> None:
    """Megatron's last rank writes the steps, so a job's log follows the clock of its last host."""
    host = case.faulty_host()
    _move_stamps(case.folder / "hosts" / host / "dmesg.txt", seconds)
    for job, hosts in case.jobs().items():
        if hosts[-1] == host:
            _move_stamps(case.folder / f"slurm-{job}.out", seconds)
    for path in case.folder.glob("jobs/*/steps.csv"):
        steps = pd.read_csv(path)
        steps.loc[steps["host"] == host, "time"] += seconds
        steps.to_csv(path, index=False)


def defaults(case: Case) -> None:
    """What dcgm-exporter gives unasked, with no probe in the jobs and no `nvidia-smi topo`."""
    case.remove("metrics/*CLOCKS_EVENT*", "metrics/*NVLINK*", "jobs", "hosts/*/nvidia-smi-topo.txt")


def tenant(case: Case) -> None:
    """One who rents hosts sees nothing of the switches."""
    case.remove(*_CABLING, "alerts.jsonl", *(f"metrics/{each}*" for each in _SWITCH_METRICS))


def no_waits(case: Case) -> None:
    case.remove("metrics/*pause*", "metrics/*wait*", "alerts.jsonl")


def prometheus_only(case: Case) -> None:
    job_on = {host: job for job, hosts in case.jobs().items() for host in hosts}

    def change(series: Series) -> Iterable[Series]:
        job = job_on.get(series["metric"]["Hostname"])
        yield series | {"metric": series["metric"] | ({"hpc_job": job} if job else {})}

    case.change_series(change, "DCGM")
    tenant(case)
    case.remove("hosts", "jobs", "slurm-*.out", "squeue.json")


def by_address(case: Case) -> None:
    """Targets are addresses, and dcgm-exporter gives the name of its container."""
    hosts = sorted(path.name for path in case.folder.glob("hosts/*"))
    address = {host: f"192.0.2.{number + 1}" for number, host in enumerate(hosts)}
    container = {host: f"{case.random.getrandbits(48):012x}" for host in hosts}

    def change(series: Series) -> Iterable[Series]:
        host, _, port = _target(series).partition(":")
        labels = series["metric"] | {"instance": f"{address[host]}:{port}"}
        named = {"Hostname": container[host]} if "Hostname" in labels else {}
        yield series | {"metric": labels | named}

    case.change_series(change, "DCGM", "node_")
    once = [[case.times()[0], "1"]]
    unames = [
        {"__name__": "node_uname_info", "instance": f"{address[host]}:9100", "nodename": host}
        for host in hosts
    ]
    path = case.folder / "metrics" / "node_uname_info.json.gz"
    write_series(path, [{"metric": labels, "values": once} for labels in unames])
    case.remove("alerts.jsonl")


def many_at_once(case: Case) -> None:
    for name in (
        "defaults",
        "scrapes_60s",
        "lost_scrapes",
        "zone_east",
        "by_address",
        "two_replicas",
    ):
        FLAWS[name](case)


FLAWS: dict[str, Callable[[Case], None]] = {
    "none": lambda case: None,
    "scrapes_60s": partial(scraped_every, 60),
    "scrapes_2min": partial(scraped_every, 120),
    "scrapes_5min": partial(scraped_every, 300),
    "scrapes_10min": partial(scraped_every, 600),
    "switches_5min": lambda case: scraped_every(300, case, *_SWITCH_METRICS),
    "lost_scrapes": lost_scrapes,
    "lost_and_filled": partial(lost_scrapes, filled=True),
    "two_replicas": two_replicas,
    "late_store": late_store,
    "frozen_exporter": frozen_exporter,
    "hidden_zeros": hidden_zeros,
    "old_export": old_export,
    "zone_east": partial(local_time, 8),
    "zone_west": partial(local_time, -7),
    "clock_ahead": partial(clock_off, 300),
    "clock_behind": partial(clock_off, -300),
    "defaults": defaults,
    "by_address": by_address,
    "no_waits": no_waits,
    "tenant": tenant,
    "prometheus_only": prometheus_only,
    "many_at_once": many_at_once,
}
