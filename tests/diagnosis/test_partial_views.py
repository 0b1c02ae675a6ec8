"""Sites that cannot see their switches, their racks, or the names of their hosts."""

import gzip
import json
import re
import shutil
from dataclasses import replace

import pytest

from graphsvc.model.names import owner_of
from graphsvc.service.assess import assess
from graphsvc.sim import Fault, JobSpec, Scenario
from support.simulated import two_jobs


def without(*patterns):
    def edit(folder):
        for path in [path for pattern in patterns for path in folder.glob(pattern)]:
            shutil.rmtree(path) if path.is_dir() else path.unlink()

    return edit


RENTED = without(
    "switches", "hosts/*/lldp.json", "inventory.csv", "topology.conf", "ibnetdiscover.txt",
    "alerts.jsonl", "metrics/nvswitch_*", "metrics/infiniband_switch_*",
)  # fmt: skip


def test_a_nic_that_pauses_its_rail_is_named_without_the_cabling(diagnose):
    case = diagnose(two_jobs(Fault("pause_storm", job="1"), fabric="roce"), edits=[RENTED])

    assert case.verdicts == [("pause_storm", "right")]
    assert case.report.incidents[0].action.startswith("First drain")


def test_a_nic_is_tied_to_its_hosts_job_by_its_waits_where_nothing_names_its_gpu(diagnose):
    scenario = two_jobs(Fault("pause_storm", job="1"), fabric="roce", logs=False)
    case = diagnose(scenario, edits=[RENTED, without("hosts")])

    (incident,) = case.report.incidents
    assert (incident.kind, incident.jobs) == ("pause_storm", ["1"])
    assert owner_of(incident.root) == owner_of(case.truth.causes[0].roots[0])


def test_a_fault_of_an_unseen_network_is_not_put_on_a_nic_with_errors(diagnose):
    faults = Fault("uplink_speed", job="1"), Fault("harmless_errors", job="1")
    case = diagnose(two_jobs(*faults, fabric="roce"), edits=[RENTED])

    (incident,) = case.report.incidents
    assert incident.kind == "unexplained"
    assert "the network began to hold back" in incident.evidence[0].text
    assert "the cabling" in incident.confirm


def test_errors_alone_are_a_lead_where_no_waits_are_counted(diagnose):
    faults = Fault("unexplained", job="1"), Fault("harmless_errors", job="1")
    no_waits = without("metrics/*wait*", "metrics/*sequence_err*")
    (incident,) = diagnose(two_jobs(*faults), edits=[no_waits]).report.incidents

    assert incident.kind == "unexplained"
    assert incident.confirm.startswith("Run the job clear of the cable")


@pytest.mark.parametrize("fault", ["cooling", "power"])
def test_hosts_that_are_hit_together_are_one_incident_without_an_inventory(diagnose, fault):
    (incident,) = diagnose(two_jobs(Fault(fault, job="1")), edits=[RENTED]).report.incidents

    hosts = incident.recovery.exclude_hosts
    assert (incident.kind, incident.root, incident.ranks) == (fault, f"host/{hosts[0]}", [])
    assert len(hosts) > 1
    assert f"{len(hosts)} hosts were hit together" in incident.evidence[0].text


def test_no_part_is_blamed_among_many_that_fit_alike(diagnose):
    jobs = [JobSpec("1", 64, step_records=False)]
    scenario = Scenario(144, "nvl72", 3, [Fault("nvlink_domain", job="1")], jobs)
    (incident,) = diagnose(scenario, edits=[RENTED]).report.incidents

    assert incident.blame == "unknown"
    assert "the data cannot tell which" in incident.summary
    assert all(each.root.startswith("nvlink/") for each in incident.alternatives)


def test_a_cause_that_is_far_too_small_leaves_a_blind_spot(diagnose):
    faults = Fault("gpu_thermal", 0.1, 600, job="1"), Fault("unexplained", 0.6, 1200, job="1")
    report = diagnose(two_jobs(*faults)).report

    assert [each.kind for each in report.incidents] == ["gpu_thermal"]
    assert "a second cause may be unseen" in report.blind_spots[0]


def by_address(folder):
    """Prometheus scrapes addresses, and dcgm-exporter gives the id of its container."""
    for path in folder.glob("metrics/*.json.gz"):
        text = gzip.decompress(path.read_bytes()).decode()
        text = re.sub(r'"instance":"n0*(\d+):', r'"instance":"192.0.2.\1:', text)
        text = re.sub(r'"Hostname":"n(\d+)"', r'"Hostname":"c0ffee00\1"', text)
        path.write_bytes(gzip.compress(text.encode(), compresslevel=1))


def addresses(folder):
    return {path.name: f"192.0.2.{int(path.name[1:])}" for path in folder.glob("hosts/*")}


def exporting(labels_of):
    def edit(folder):
        series = [
            {"metric": labels_of(*each), "values": [[1_790_000_040, "1"]]}
            for each in addresses(folder).items()
        ]
        answer = {"status": "success", "data": {"resultType": "matrix", "result": series}}
        (folder / "names.json").write_text(json.dumps(answer))

    return edit


def uname(host, address):
    return {"__name__": "node_uname_info", "instance": f"{address}:9100", "nodename": host}


def pod_info(host, address):
    return {
        "__name__": "kube_pod_info",
        "pod": "dcgm-exporter-x7k2p",
        "pod_ip": address,
        "node": host,
    }


def listing_addresses(folder):
    rows = [f"{host},{address}" for host, address in addresses(folder).items()]
    (folder / "inventory.csv").write_text("\n".join(["host,ip", *rows]))


@pytest.mark.parametrize(
    "naming",
    [exporting(uname), exporting(pod_info), listing_addresses],
    ids=["node_uname_info", "kube_pod_info", "inventory"],
)
def test_gpus_known_by_container_and_address_are_joined_to_their_hosts(diagnose, naming):
    case = diagnose(two_jobs(Fault("gpu_clock", job="1")), edits=[by_address, naming])

    assert case.verdicts == [("gpu_clock", "right")]
    assert not [spot for spot in case.report.blind_spots if "GPU telemetry" in spot]


def test_hosts_that_nothing_names_are_a_blind_spot(diagnose):
    case = diagnose(two_jobs(), edits=[by_address])

    assert "add `node_uname_info`" in case.report.blind_spots[0]


def test_a_restart_leaves_out_the_hosts_of_a_faulty_rack_that_show_nothing(
    diagnose, database, cluster
):
    case = diagnose(Scenario(96, jobs=[JobSpec("1", 96)], faults=[Fault("power")]))
    hosts = case.report.incidents[0].recovery.exclude_hosts
    seen = case.flow.observe(case.report.at)
    for series in filter(None, map(seen.series, seen.window.signal_names())):
        values = series.values.copy()
        values[[part.startswith(f"gpu/{hosts[0]}/") for part in series.parts]] = float("nan")
        seen._series[series.signal] = replace(series, values=values)

    (incident,) = assess(database, cluster, seen).report.incidents

    assert (incident.kind, incident.recovery.exclude_hosts) == ("power", hosts)
