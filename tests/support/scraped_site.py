"""A simulated cluster's history in a store, under Slurm's labels or the GPU Operator's.

It has only what dcgm-exporter and node_exporter give as shipped, and every target is an address.
"""

import re
import time
from dataclasses import dataclass

from graphsvc.ingest.document import document_from_bytes
from graphsvc.ingest.read import parse
from graphsvc.ingest.source import Origin
from graphsvc.sim import Fault, JobSpec, Scenario, Simulation

BAD_GPU = "gpu/n0002/3"
NAMES = {"4096": "llama", "4101": "bert"}
_SAMPLE = re.compile(
    r'(DCGM\w+|node_(?:pressure|disk)\w+)\{(.*?),?(?:Hostname="\w+",)?instance="(\w+):.*\} (\S+)'
)


@dataclass
class ScrapedSite:
    history: str
    job: str
    simulation: Simulation
    steps: bytes


def scraped_site(labels, scrape_s, fault=None, *, hosts=4, minutes=30, onset=None, end=None):
    """Job 4096 has the first two hosts. The history runs on past `end`, for a service to watch."""
    span = 60 * minutes
    onset = span - 420 if onset is None else onset
    faults = [Fault(fault, severity=0.4, onset=onset, job="4096", near=BAD_GPU)] if fault else []
    jobs = [JobSpec("4096", 16), JobSpec("4101", 8 * hosts - 16)]
    scenario = Scenario(8 * hosts, jobs=jobs, faults=faults, interval=scrape_s, series="default")
    start = (end or time.time()) // 1 - span
    simulation, lines, steps = Simulation(scenario, start), [], []
    for _ in range((span + (0 if end else 240)) // scrape_s):
        interval = simulation.step()
        steps += [each.csv(header=not steps) for each in interval.recorded if each.job.id == "4096"]
        listed = parse(document_from_bytes(simulation.squeue(), Origin("squeue"))).records.jobs
        seats = {
            allocation.host: (job.job, seat)
            for job in listed
            if job.status == "running"
            for seat, allocation in enumerate(job.allocations)
        }
        scrape = simulation.metrics_text(interval, timestamps=False).decode()
        said = list(_relabelled(scrape, labels, seats))
        for host in simulation.cluster.hosts:
            said += _about_host(host, labels, seats.get(host))
        lines += [f"{line} {interval.time:.0f}\n" for line in said]
    job = "team/llama" if labels == "operator" else "4096"
    return ScrapedSite("".join(lines), job, simulation, b"".join(steps))


def gone_idle(history, since):
    """Job 4096 keeps its GPUs but does no work, and the bad GPU no longer reports."""

    def after(line):
        head, value, moment = line.rsplit(maxsplit=2)
        if float(moment) < since or 'hpc_job="4096"' not in head:
            return line
        if 'gpu="3"' in head and "10.0.0.2:" in head:
            return ""
        idle = {"TENSOR": 0, "UTIL": 0, "POWER": 70 + int(moment) % 7 / 10}
        return f"{head} {next((idle[word] for word in idle if word in head), value)} {moment}\n"

    return "".join(map(after, history.splitlines(keepends=True)))


def _relabelled(scrape, labels, seats):
    for name, own, host, value in _SAMPLE.findall(scrape):
        own, number = own and f"{own},", int(host[1:])
        if not name.startswith("DCGM"):
            yield f'{name}{{{own}instance="10.0.0.{number}:9100",job="node"}} {value}'
            continue
        if "XID" in name:
            own += f'err_code="{value}",'
        if labels == "operator":
            pod = _exporter(host)
            own += f'Hostname="{pod}",instance="10.244.{number}.5:9400",pod="{pod}",'
            own += 'namespace="gpu-operator",container="nvidia-dcgm-exporter"'
            if host in seats:
                own += f',exported_pod="{_pod(*seats[host])}",exported_namespace="team"'
        else:
            # In a container without the host's name, the exporter gives the container's id.
            own += f'Hostname="3f2a9c1b{number:04x}",instance="10.0.0.{number}:9400"'
            if host in seats and labels == "slurm":
                own += f',hpc_job="{seats[host][0]}"'
        yield f'{name}{{{own},job="dcgm"}} {value}'


def _about_host(host, labels, seat):
    number = int(host[1:])
    yield f'node_uname_info{{instance="10.0.0.{number}:9100",nodename="{host}.example.org"}} 1'
    if labels == "operator":
        pods = [("gpu-operator", _exporter(host), 5, "DaemonSet", "nvidia-dcgm-exporter")]
        pods += [("team", _pod(*seat), 9, "PyTorchJob", NAMES[seat[0]])] if seat else []
        for namespace, pod, address, kind, creator in pods:
            yield (
                f'kube_pod_info{{namespace="{namespace}",pod="{pod}",node="{host}",'
                f'pod_ip="10.244.{number}.{address}",host_ip="10.0.0.{number}",'
                f'created_by_kind="{kind}",created_by_name="{creator}"}} 1'
            )


def _exporter(host):
    return f"nvidia-dcgm-exporter-x{host[1:]}"


def _pod(job, seat):
    return f"{NAMES[job]}-worker-{seat - 1}" if seat else f"{NAMES[job]}-master-0"
