"""A cluster's life, from its first load to its removal, which runs every shipped statement."""

from copy import deepcopy

from graphsvc.actions.settings import ActionSettings
from graphsvc.assistant.ask import ask
from graphsvc.cypher import names_in, statement
from graphsvc.fitness.marks import Order
from graphsvc.fitness.store import FitnessStore
from graphsvc.fleet.runs import read_run
from graphsvc.graph import clusters
from graphsvc.ingest.past_faults import PastFault
from graphsvc.model.records import CableEnd, GpuRecord, HostRecord, Records
from graphsvc.series.window import Window
from graphsvc.service import judging, upkeep
from graphsvc.service.doctor import examine
from graphsvc.service.fleet import Fleet
from graphsvc.service.flow import Flow
from graphsvc.service.remediation import Remediation
from graphsvc.service.validation import plan_validation
from graphsvc.service.views import Views
from support.action_site import PERSON
from support.topology import cable, job, port
from support.troubled_cluster import ROOTS

JOB, HOST, NIC = "4096", "host/n0001", "nic/n0001/mlx5_0"
GPUS_A_RACK = 32


def more_racks(count):
    """Healthy racks, each with a leaf on the cluster's spines and a job of its own."""
    records = Records()
    for rack in range(count):
        hosts, leaf = [f"far{rack}x{place}" for place in range(GPUS_A_RACK // 8)], f"far-leaf{rack}"
        records.jobs.append(job(f"far{rack}", hosts, gpus=tuple(range(8))))
        records.cables += [
            cable(port(leaf, f"up{spine}"), port(f"spine-0{spine}", f"far{rack}"), "ethernet")
            for spine in (1, 2, 3, 4)
        ]
        for host in hosts:
            records.hosts.append(HostRecord(host, f"far{rack}"))
            for index in range(8):
                nic = CableEnd("nic", host, f"mlx5_{index}")
                records.gpus.append(
                    GpuRecord(host, index, f"GPU-{host}-{index}", nics=(nic.local,))
                )
                records.cables.append(cable(nic, port(leaf, f"{host}-{index}"), "ethernet"))
    return records


def live_through(database, cluster, troubled, racks):
    """`troubled` is the snapshot of the troubled cluster, to which `racks` are added."""
    now = troubled.now
    clusters.begin_live(database, cluster)
    sources = {"files": deepcopy(troubled.records), "racks": more_racks(racks)}
    flow = _started(database, cluster, sources)
    flow.tick(now)
    FitnessStore(database, cluster).save_orders([Order("maintenance", NIC, now, now + 9)])
    flow.tick(now + 1)
    views = Views(database, cluster, flow=flow)
    _look(views, now)
    _explore(database, cluster)
    _report_on_the_fleet(Fleet(views), now)
    _act(Remediation(database, cluster, ActionSettings(), lambda: now), views)
    _judge(views)
    _change(_started(database, cluster, sources), now + 2)
    _call_the_rest(database, cluster, now)
    upkeep.rewind(database, cluster, now, now + 9000)
    clusters.prune_incidents(database, cluster, now)
    clusters.prune(database, cluster, now)
    clusters.drop_cluster(database, cluster)
    clusters.begin_snapshot(database, cluster)
    clusters.drop_cluster(database, cluster)


def _started(database, cluster, sources):
    flow = Flow(database, cluster, Window(30, 1800))
    for name, records in sources.items():
        flow.feed(name, records)
    return flow


def _look(views, now):
    parts = [*ROOTS.values(), HOST, "rack/r001", "switch/leaf-02", NIC]
    views.overview()
    views.clusters()
    ask(views, "which hosts have errors?")
    views.changes(now - 3600)
    examine(views.database, views.cluster)
    plan_validation(views.database, views.cluster)
    read_run(views.database, views.cluster, JOB)
    for incident in views.incidents().items:
        views.evidence_series([incident.id])
        views.acknowledge(incident.id, "on-call")
        path = {"cluster": views.cluster, "id": incident.id, "path": incident.path}
        views.database.read("read/view_subgraph", **path)
    views.jobs()
    views.job(JOB)
    views.attempts([JOB])
    views.ranks(JOB)
    views.rank_map(JOB)
    views.route(JOB, 0, 63)
    views.parts(kind="rack")
    views.parts(anomalous=True)
    views.parts_where("gpu", order_by="temperature_c", within=HOST, allocated=True)
    views.members([HOST], "gpu")
    views.plugged([NIC])
    views.jobs_on([HOST])
    views.dependents(HOST, now - 3600)
    views.recent_events(kind="xid")
    views.incidents_by_root()
    views.search("n0001")
    views.search("no part is called so")
    for view in (views.neighbours, views.findings, views.events, views.devices, views.incidents_of):
        view(parts)
    for part in parts:
        views.blast_radius(part)
    views.suspects(JOB)


def _explore(database, cluster):
    """As a user would, with the cluster's name typed into the first line."""
    for name in names_in("explore"):
        database.profile(name, statement(name).replace("'' AS cluster", f"'{cluster}' AS cluster"))


def _report_on_the_fleet(fleet, now):
    fleet.import_faults([PastFault("n0001", now - 9000, now - 8000, "hardware", "gpu", "")])
    for report in (fleet.goodput, fleet.reliability, fleet.spares, fleet.power):
        report()


def _act(remediation, views):
    for proposal in remediation.proposals():
        for action in proposal.actions:
            remediation.approve(action.id, PERSON)
    remediation.attend()
    remediation.page(None, (), 10)
    remediation.trip_breaker(PERSON)


def _judge(views):
    incident = views.incidents(root=ROOTS["gpu"]).items[0].id
    judging.judge(views, incident, "on-call", "corrected", root=NIC, kind="link_errors")
    judging.track_record(views)
    judging.export(views, incident)
    views.histories([incident])


def _change(flow, now):
    """After a restart, a job comes and goes, a cable is moved and a GPU changes hosts."""
    flow.tick(now)
    for step, (host, status) in enumerate((("new1", "running"), ("new2", "completed")), 1):
        short = job("short", ["new1"], status, now, end=None if status == "running" else now + 1)
        nic = CableEnd("nic", host, "mlx5_0")
        records = Records(jobs=[short], gpus=[GpuRecord(host, 0, "GPU-moved")])
        records.cables = [cable(nic, port("leaf-01", "spare"), "ethernet")]
        flow.feed("changes", records)
        flow.tick(now + step)


def _call_the_rest(database, cluster, now):
    """Those that only rarer histories reach."""
    (nic,) = database.read("read/stored_nodes", cluster=cluster, names={"Part": [NIC]})[0]["nodes"]
    plug = next(edge for edge in nic["edges"] if edge["type"] == "PLUGGED_INTO")
    attempt = {"job": f"job/{JOB}", "from": now, "until": None}
    for name, parameters in {
        "walk/earlier_victims": {"gpu": ROOTS["gpu"], "kind": "sdc", "jobs": [], "at": now},
        "actions/trunks": {},
        "read/shelved_incidents": {},
        "write/unshelve_incidents": {"rows": []},
        "fitness/watched": {"hosts": [HOST]},
        "fleet/charge_incidents": {"ids": [], "now": now},
        "actions/host": {"name": HOST},
        "actions/unfit_hosts": {"fitness": ["faulty"]},
        "read/clusters_by_use": {},
        "read/incidents_to_notify": {"since": now, "now": now, "ids": []},
        "write/hear_hosts": {"hosts": [HOST], "now": now},
        "write/retire_hosts": {"before": now},
        "write/set_unjoined": {"unjoined": []},
        "write/update_relationships": {"rows": [[plug["id"], {"until": now}]]},
        "write/erase_layouts": {"rows": [attempt]},
        "write/drop_surplus_ranks": {"rows": [[f"job/{JOB}", [0]]]},
        "write/drop_attempts": {"rows": [f"attempt/{JOB}/0"]},
    }.items():
        database.write(name, cluster=cluster, **parameters)
