"""The lines that jobs and kernels write."""

import zlib
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime

import numpy as np

from graphsvc.sim.cluster import Cluster
from graphsvc.sim.jobs import Checkpoint, Job, LoggedStep, Progress

_UNKNOWN = "pid='<unknown>', name=<unknown>, "
_PYTHON = "pid=52117, name=python, "
_REGISTERS = "(0x00000004 0x00000000 0x00000000 0x00000000 0x00000000 0x00000000)"
_XID_TEXTS = {
    13: f"{_PYTHON}Graphics Exception: ESR 0x514730=0x201000e 0x514734=0x20",
    31: f"{_PYTHON}Ch 00000010, intr 00000000. MMU Fault: ENGINE GRAPHICS faulted @ 0x0_00000000",
    43: f"{_PYTHON}Ch 00000010",
    48: f"{_UNKNOWN}An uncorrectable double bit error (DBE) has been detected on GPU",
    63: f"{_UNKNOWN}Row Remapper: New row marked for remapping, reset gpu to activate.",
    74: f"{_UNKNOWN}NVLink: fatal error detected on link 7(0x10000, 0x0, 0x0, 0x0, 0x0, 0x0, 0x0)",
    79: f"{_UNKNOWN}GPU has fallen off the bus.",
    95: f"{_PYTHON}Uncontained: FBHUB. RST: Yes, D-RST: No",
    119: f"{_PYTHON}Timeout after 6s of waiting for RPC response from GPU0 GSP!",
    145: f"RLW_SRC_TRACK Nonfatal XC1 i0 Link 02 {_REGISTERS}",
    149: f"NETIR_LINK_EVT Fatal XC0 i0 Link 11 {_REGISTERS}",
}


def stamp(time: float, layout: str) -> str:
    return datetime.fromtimestamp(time, UTC).strftime(layout)


class Journal:
    """Gathers the text that is written in an interval, by file."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.last_xid = np.zeros(cluster.gpus)
        self.last_xid_time = np.full(cluster.gpus, -np.inf)
        self.transports: dict[int, str] = {}  # hosts that cannot use GPUDirect RDMA
        self.dumps: dict[str, bytes] = {}
        self._lines: dict[str, list[str]] = defaultdict(list)

    def drain(self) -> tuple[dict[str, bytes], dict[str, bytes]]:
        """What is to be appended to each log, and the new flight-recorder dumps."""
        lines, dumps = self._lines, self.dumps
        self._lines, self.dumps = defaultdict(list), {}
        return {file: "".join(texts).encode() for file, texts in lines.items()}, dumps

    def log(self, job: Job, text: str) -> None:
        if job.logs:
            self._lines[f"slurm-{job.id}.out"].append(text)

    def kernel(self, host: str, time: float, text: str) -> None:
        line = f"[{stamp(time, '%a %b %e %H:%M:%S %Y')}] {text}\n"
        self._lines[f"hosts/{host}/dmesg.txt"].append(line)

    def xid(self, gpu: int, code: int, time: float) -> None:
        self.last_xid[gpu], self.last_xid_time[gpu] = code, time
        text = f"NVRM: Xid (PCI:0000:{self.cluster.bus(gpu):02x}:00): {code}, {_XID_TEXTS[code]}"
        self.kernel(self.cluster.host_of_gpu(gpu), time, text)

    def link_drop(self, nic: int, time: float) -> None:
        cluster = self.cluster
        device = f"mlx5_core 0000:{0x40 + nic % cluster.nics_per_host:02x}:00.0"
        for delay, state in ((-4, "down"), (0, "up")):
            text = f"{device} {cluster.netdev(nic)}: Link {state}"
            self.kernel(cluster.host_of_nic(nic), time + delay, text)

    def training(self, progress: Progress) -> None:
        job = progress.job
        if job.logs and not job.announced:
            self.log(job, "".join(self._nccl_start_up(job)))
        job.announced = True
        for entry in progress.entries:
            if isinstance(entry, LoggedStep):
                self.log(job, _step(entry))
            elif isinstance(entry, Checkpoint):
                self.log(job, _checkpoint(entry))
            else:
                text = f"at iteration {entry.step} | lm loss value: {entry.loss:.6E} |"
                self.log(job, f" validation loss {text}\n")

    def _nccl_start_up(self, job: Job) -> Iterator[str]:
        cluster, gpus = self.cluster, job.place.gpus.tolist()
        layer, per_host = "RoCE" if cluster.ethernet else "IB", cluster.gpus_per_host
        devices = range(cluster.nics_per_host)
        using = " ".join(f"[{nic}]{cluster.device(nic)}:1/{layer}" for nic in devices)
        comm_id = zlib.crc32(f"{job.id}/{job.restarts}".encode()) * 0x9E3779B1
        partners = [(to.tolist(), np.argsort(to).tolist()) for to, _ in job.place.partners]
        for rank, gpu in enumerate(gpus):
            host, index = divmod(gpu, per_host)
            pid = 30_000 + 100 * job.restarts + index
            prefix = f"{cluster.hosts[host]}:{pid}:{pid + 500} [{index}] NCCL INFO"
            transport = self.transports.get(host)
            address = f"10.{host >> 14}.{host >> 7 & 127}.{(host & 127) + 1}<0>"
            if transport == "tcp":
                yield f"{prefix} NET/IB : No device found.\n"
                yield f"{prefix} NET/Socket : Using [0]eth0:{address}\n"
            else:
                yield f"{prefix} NET/IB : Using {using} [RO]; OOB eth0:{address}\n"
            for channel, nic in enumerate(cluster.gpu_nics[gpu].tolist()):
                via = f"IB/{nic % cluster.nics_per_host}{'' if transport else '/GDRDMA'}"
                via = f"via NET/{'Socket/0' if transport == 'tcp' else via}\n"
                head = f"{prefix} Channel {channel:02d}/0 :"
                for to, sender in partners:
                    yield f"{head} {sender[rank]}[{index}] -> {rank}[{index}] [receive] {via}"
                    yield f"{head} {rank}[{index}] -> {to[rank]}[{index}] [send] {via}"
            yield (
                f"{prefix} ncclCommInitRankConfig comm 0x{0x5600_0000_0000 + 4096 * pid:x} "
                f"rank {rank} nranks {len(gpus)} cudaDev {index} nvmlDev {index} "
                f"busId {cluster.bus(gpu):x}000 commId 0x{comm_id:x} - Init COMPLETE\n"
            )


def _checkpoint(entry: Checkpoint) -> str:
    if entry.finished:
        return f"  successfully saved checkpoint from iteration {entry.step:7d} to /checkpoints\n"
    return f"saving checkpoint at iteration {entry.step:7d} to /checkpoints in torch_dist format\n"


def _step(entry: LoggedStep) -> str:
    return (
        f" [{stamp(entry.time, '%Y-%m-%d %H:%M:%S')}] iteration {entry.step:8d}/ 9000000 | "
        f"consumed samples: {entry.samples:12d} | "
        f"elapsed time per iteration (ms): {entry.mean_s * 1000:.1f} | "
        f"learning rate: 1.500000E-04 | global batch size: {entry.batch:5d} | "
        f"lm loss: {entry.loss:.6E} | loss scale: 1.0 | grad norm: {entry.loss / 7:.3f} | "
        "number of skipped iterations:   0 | number of nan iterations:   0 |\n"
    )
