"""A small live cluster in the real graph, whose verdicts the test decides."""

import json
import sys
from pathlib import Path

from graphsvc.actions.settings import ActionSettings
from graphsvc.faults.catalogue import BLAME
from graphsvc.graph.clusters import begin_live, begin_snapshot
from graphsvc.graph.writer import TopologyWriter
from graphsvc.incidents.history import IncidentHistory
from graphsvc.model import names
from graphsvc.model.findings import JobHealth
from graphsvc.model.records import CableEnd, GpuRecord, HostRecord, Records
from graphsvc.model.report import Incident, Recovery
from graphsvc.service.remediation import Caller, Remediation
from support.topology import cable, job, port

PERSON = Caller("on-call")
HOSTS = [f"n{number}" for number in range(1, 9)]
UPLINK, OTHER_UPLINK = "link/leaf0:90--spine0:0", "link/leaf0:91--spine1:0"
AUTOMATIC = [{"kinds": ["gpu_failure"], "verbs": ["drain", "requeue"]}]
_SCONTROL = [sys.executable, "-IS", str(Path(__file__).with_name("scontrol.py"))]


def _hardware():
    """Four hosts to a leaf and to an NVLink domain, and two spines."""
    records = Records()
    for number, host in enumerate(HOSTS):
        leaf = number // 4
        records.hosts.append(HostRecord(host, f"r{leaf}", nvlink_domain=f"block{leaf}"))
        records.gpus += [GpuRecord(host, index, nics=("mlx5_0",)) for index in (0, 1)]
        records.cables.append(cable(CableEnd("nic", host, "mlx5_0"), port(f"leaf{leaf}", number)))
    records.cables += [
        cable(port(f"leaf{leaf}", 90 + spine), port(f"spine{spine}", leaf))
        for leaf in (0, 1)
        for spine in (0, 1)
    ]
    return records


class ActionSite:
    """Job 1 runs on n1 and n5, job 2 on n2 and n6, and so on."""

    def __init__(self, database, cluster, folder, now=1_000_000.0, *, live=True):
        self.database, self.cluster, self.folder, self.now = database, cluster, folder, now
        (begin_live if live else begin_snapshot)(database, cluster)
        self.jobs = {str(n): job(str(n), (f"n{n}", f"n{n + 4}")) for n in range(1, 5)}
        self.faults, self.states, self.slowdown = [], {}, None
        self._hardware, self._writer = _hardware(), TopologyWriter(database, cluster)
        self._history = IncidentHistory(database, cluster, now, live=False)
        self.slurm_file = folder / "slurm.json"
        listed = {
            each.job: {
                "JobState": "RUNNING",
                "NodeList": ",".join(seat.host for seat in each.allocations),
            }
            for each in self.jobs.values()
        }
        state = {"reasons": dict.fromkeys(HOSTS, ""), "jobs": listed, "changes": [], "refusal": ""}
        self.slurm_file.write_text(json.dumps(state))
        self.scontrol = [*_SCONTROL, str(self.slurm_file)]

    @property
    def slurm(self):
        return json.loads(self.slurm_file.read_text())

    @property
    def drained(self):
        return [node for node, reason in self.slurm["reasons"].items() if reason]

    def set_slurm(self, **state):
        self.slurm_file.write_text(json.dumps(self.slurm | state))

    def settings(self, *, budgets=(), **more):
        """Armed, and with room for the whole of this small fleet."""
        given = {"dry_run": False, "slurm": {"scontrol": self.scontrol}} | more
        return given | {"budgets": {"fleet_share": 1.0} | dict(budgets)}

    def remediation(self, **more):
        settings = ActionSettings.model_validate(self.settings(**more))
        return Remediation(self.database, self.cluster, settings, lambda: self.now)

    def fault(self, root, kind="gpu_failure", job="1", state="hung", confidence=0.95, **recovery):
        """Diagnoses it, and gives the incident's id."""
        incident = Incident(root, kind, BLAME[kind], confidence, self.now + 1, [job])
        incident.recovery = Recovery(**({"advice": "restart", "reason": "it pays"} | recovery))
        self.faults.append(incident)
        self.states[job] = state
        self.tick()
        return next(e.id for e in self._history.open if (e.root, e.kind) == (root, kind))

    def heal(self, seconds=120):
        self.faults, self.states = [], {}
        self.tick(seconds)

    def move(self, name, hosts):
        self.jobs[name] = job(name, hosts, start=self.now)

    def tick(self, seconds=30):
        self.now += seconds
        queue = Records(jobs=list(self.jobs.values()))
        self._writer.update({"hardware": self._hardware, "queue": queue}, self.now)
        health = {name: JobHealth(name, self.states.get(name, "healthy")) for name in self.jobs}
        self._history.update(self.faults, health, self.now, lambda _: [], lambda _: [])
        jobs = [
            {"name": names.job(name), "state": each.state, "slowdown": self.slowdown}
            for name, each in health.items()
        ]
        self.database.write(
            "write/save_state", cluster=self.cluster, state={"at": self.now}, jobs=jobs
        )

    def recorder(self, *words):
        """A hook's command, whose arguments are then found in `recorded`."""
        script = self.folder / "record.py"
        script.write_text(
            "import json, sys\n"
            "with open(sys.argv[0] + '.log', 'a') as log:\n"
            "    print(json.dumps(sys.argv[1:]), file=log)\n"
        )
        return [sys.executable, "-IS", str(script), *words]

    @property
    def recorded(self):
        log = self.folder / "record.py.log"
        return list(map(json.loads, log.read_text().splitlines())) if log.exists() else []

    def port_hook(self, **more):
        return {
            "name": "disable-port",
            "kinds": ["link_errors", "switch"],
            "command": self.recorder("disable", "{switch}", "{port}"),
            "undo": self.recorder("enable", "{switch}", "{port}"),
        } | more


def proposed(remediation, incident):
    return remediation.propose(incident, PERSON).actions


def approve_first(remediation, incident, **more):
    return remediation.approve(proposed(remediation, incident)[0].id, PERSON, **more)
