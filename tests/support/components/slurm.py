"""A real Slurm whose nodes all run on this machine. It needs root."""

import os
import secrets
import socket
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx

from support.components.daemons import Daemons, eventually, free_ports, is_loopback

_CONF = """\
ClusterName=test
FirstJobId=4096
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={port}
SlurmUser=root
AuthInfo=socket={folder}/munge.sock
AuthAltTypes=auth/jwt
AuthAltParameters=jwt_key={folder}/jwt.key
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
ReturnToService=2
KillWait=2
GresTypes=gpu
{nodes}
PartitionName=gpu Nodes=ALL Default=YES MaxTime=10
"""
_NODE = (
    "NodeName={name} NodeHostname={host} NodeAddr=127.0.0.1 Port={port} "
    "CPUs=8 RealMemory=1000 Gres=gpu:h100:{gpus}"
)


@dataclass
class Slurm:
    conf: Path
    rest_url: str
    user: str = "root"
    token: str = ""

    @property
    def environment(self):
        return os.environ | {"SLURM_CONF": str(self.conf)}

    def run(self, *words):
        done = subprocess.run(
            words, env=self.environment, cwd=self.conf.parent, capture_output=True, text=True
        )
        assert done.returncode == 0, f"{words}: {done.stderr}"
        return done.stdout.strip()

    def submit(self, command, *options):
        """The job's id. Leave srun out of `command`: it listens on every interface."""
        return self.run("sbatch", "--parsable", "--mem=100", *options, "--wrap", command)

    def hosts_of(self, job):
        """Empty unless the job is running."""
        hosts = self.run("squeue", "-h", "-t", "running", "-j", job, "-o", "%N")
        return self.run("scontrol", "show", "hostnames", hosts).split() if hosts else []

    def drained(self):
        """The reason of each drained or draining node."""
        lines = self.run("sinfo", "-h", "-N", "-t", "drain", "-o", "%N %E").splitlines()
        return dict(line.split(" ", 1) for line in lines)

    def cancel_jobs(self):
        self.run("scancel", "--user", self.user)
        eventually(lambda: not self.run("squeue", "-h"), "the jobs to end")


@contextmanager
def running_slurm(nodes=("n1", "n2", "n3"), gpus=4, *, rest=False, more=""):
    """With `rest`, slurmrestd answers at `rest_url`. `more` is appended to slurm.conf."""
    # Slurm cannot be given an address to listen on: it takes that of the machine's name.
    assert is_loopback(socket.gethostname()), "this machine's name must resolve to loopback"
    rest_port, *ports = free_ports(2 + len(nodes))
    with Daemons() as daemons:
        folder = daemons.folder
        _configure(folder, nodes, gpus, ports, more)
        slurm = Slurm(folder / "slurm.conf", f"http://127.0.0.1:{rest_port}")
        files = [f"--{each}-file={folder}/munge.{each}" for each in ("key", "pid", "seed")]
        munge_socket = folder / "munge.sock"
        daemons.start("munged", ["munged", "-F", "-S", munge_socket, "--origin=127.0.0.1", *files])
        daemons.wait_for(munge_socket.exists, "munged")
        daemons.start("slurmctld", ["slurmctld", "-D", "-c"], slurm.environment)
        daemons.wait_for(lambda: _listens(ports[0]), "slurmctld")
        for node in nodes:
            daemons.start(node, ["slurmd", "-D", "-N", node], slurm.environment)
        daemons.wait_for(
            lambda: slurm.run("sinfo", "-h", "-o", "%D %t") == f"{len(nodes)} idle", "idle nodes"
        )
        if rest:
            _start_rest(daemons, slurm)
        try:
            yield slurm
        finally:
            # A job's slurmstepd is no child of slurmd, and would outlive it.
            slurm.cancel_jobs()


def _configure(folder, nodes, gpus, ports, more):
    host = socket.gethostname().partition(".")[0]
    lines = [
        _NODE.format(name=name, host=host, port=port, gpus=gpus)
        for name, port in zip(nodes, ports[1:], strict=True)
    ]
    conf = _CONF.format(host=host, port=ports[0], folder=folder, nodes="\n".join(lines))
    (folder / "slurm.conf").write_text(conf + more)
    (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
    (folder / "gres.conf").write_text(f"Name=gpu Type=h100 File={folder}/gpu[0-{gpus - 1}]\n")
    (folder / "state").mkdir()
    for index in range(gpus):
        (folder / f"gpu{index}").symlink_to(os.devnull)
    for key in (folder / "munge.key", folder / "jwt.key"):
        key.touch(0o600)
        key.write_bytes(secrets.token_bytes(32))


def _start_rest(daemons, slurm):
    address = httpx.URL(slurm.rest_url)
    # Naming the API leaves out the one that needs an accounting database.
    words = ["slurmrestd", "-a", "rest_auth/jwt", "-s", "openapi/v0.0.38", address.netloc.decode()]
    daemons.start("slurmrestd", words, slurm.environment | {"SLURM_JWT": "daemon"}, as_nobody=True)
    daemons.wait_for(lambda: _listens(address.port), "slurmrestd")
    slurm.token = slurm.run("scontrol", "token").removeprefix("SLURM_JWT=")


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
