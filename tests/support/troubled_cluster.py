"""A simulated cluster with three faults at once, harmless errors, a healthy job and idle hosts."""

import json
from pathlib import Path

from graphsvc.sim import Conditions, Fault, JobSpec, Scenario, write_incident

ROOTS = {
    "cable": "link/leaf-02:swp7--spine-03:swp2",  # slows job 4096
    "gpu": "gpu/n0009/4",  # slows job 4101
    "rank": "rank/4107/9",  # hangs job 4107
}
OWNERS = {"4096": "alice", "4101": "bob", "4107": "carol", "4110": "bob"}


def write_troubled_cluster(folder: Path) -> Path:
    sizes = {"4096": (64, 1.2), "4101": (16, 1.9), "4107": (16, 0.9), "4110": (16, 1.0)}
    faults = [
        Fault("uplink_errors", 1.0, job="4096"),
        Fault("gpu_thermal", 0.4, onset=1200, job="4101"),
        Fault("hang_flight_recorder", onset=1020, job="4107"),
        Fault("noisy_cable", onset=-86_400, job="4110"),
        Fault("application_xid", onset=600, near="gpu/n0014/2"),
        Fault("stale_xid", onset=0, near="gpu/n0014/6"),
        Fault("corrected_memory_errors", onset=300, near="gpu/n0013/5"),
    ]
    jobs = [JobSpec(job, *size) for job, size in sizes.items()]
    write_incident(Scenario(128, "roce", 1, faults, jobs, Conditions(unrelated_alerts=2)), folder)
    queue = json.loads((folder / "squeue.json").read_text())
    for job in queue["jobs"]:
        job["user_name"] = OWNERS[str(job["job_id"])]
    (folder / "squeue.json").write_text(json.dumps(queue))
    return folder
