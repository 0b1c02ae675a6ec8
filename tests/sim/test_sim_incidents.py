import json

import numpy as np
import pytest

from graphsvc.faults.catalogue import BLAME, CATALOGUE
from graphsvc.ingest.collect.files import read_paths
from graphsvc.model.errors import InputError
from graphsvc.sim import (
    DECOYS,
    FAULTS,
    Conditions,
    Fault,
    JobSpec,
    Scenario,
    Simulation,
    random_scenario,
    write_incident,
)
from graphsvc.sim.__main__ import main
from support import SHARED, needs_shared


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def truth_of(scenario):
    simulation = Simulation(scenario)
    steps = int(scenario.duration / scenario.interval)
    return simulation.truth([alert for _ in range(steps) for alert in simulation.step().alerts])


def test_every_kind_that_slows_a_job_has_a_variant():
    slowing = {fault.kind for fault in CATALOGUE.values() if "slows" in fault.harms}
    assert slowing <= set(FAULTS.values()) <= set(BLAME)


@pytest.mark.parametrize("name", FAULTS)
def test_a_drawn_incident_harms_a_job_and_is_solvable(name):
    truth = truth_of(random_scenario(name, 32, seed=1))
    assert truth.causes[0].fault == name
    assert truth.causes[0].jobs
    assert truth.solvable


def test_decoys_harm_nothing_and_their_alerts_are_unrelated():
    truth = truth_of(Scenario(64, faults=[Fault(name) for name in DECOYS]))
    assert (truth.causes, truth.caused_alerts) == ([], [])
    assert len(truth.decoys) == len(DECOYS)
    assert truth.unrelated_alerts


@pytest.mark.parametrize(
    ("faults", "options", "why"),
    [
        ([Fault("nvlink_errors")], {"series": "default"}, "not exported"),
        ([Fault("gc_pause")], {"jobs": [JobSpec("1", 16, logs=False)]}, "no step records"),
        ([Fault("unexplained", onset=-60)], {}, "earlier pace"),
        ([Fault("gpu_clock")], {"conditions": Conditions(hosts_without_telemetry=4)}, "telemetry"),
        (
            [Fault("gpu_clock", 0.2, near="gpu/n0001/0"), Fault("slow_rank", near="gpu/n0001/1")],
            {},
            "hides",
        ),
    ],
)
def test_the_truth_says_when_the_files_cannot_show_a_fault(faults, options, why):
    truth = truth_of(Scenario(32, faults=faults, **options))
    assert why in truth.causes[0].unsolvable
    assert not truth.to_answer()["solvable"]


def test_the_same_seed_gives_the_same_bytes(tmp_path):
    for name, seed in (("a", 5), ("b", 5), ("c", 6)):
        write_incident(random_scenario("link_errors", 32, seed), tmp_path / name)
    assert contents(tmp_path / "a") == contents(tmp_path / "b") != contents(tmp_path / "c")


def test_until_cuts_the_data_and_changes_nothing_before(tmp_path):
    scenario = Scenario(32, faults=[Fault("gpu_thermal", onset=600)], jobs=[JobSpec("7", 16)])
    assert write_incident(scenario, tmp_path / "whole").causes
    assert not write_incident(scenario, tmp_path / "cut", until=600).causes
    whole, cut = contents(tmp_path / "whole"), contents(tmp_path / "cut")
    for name in ("slurm-7.out", "jobs/7/steps.csv"):
        assert whole[name].startswith(cut[name])
        assert len(cut[name]) < len(whole[name])


@pytest.mark.parametrize(
    ("fabric", "name", "event"),
    [
        ("ib", "hang_missing_dump", "watchdog_timeout"),
        ("ib", "out_of_memory", "out_of_memory"),
        ("roce", "host_link_flap", "link_down"),
        ("roce", "tcp_fallback", "checkpoint_end"),
        ("nvl72", "nvlink_xid", "xid"),
    ],
)
def test_the_parsers_read_every_file(tmp_path, fabric, name, event):
    flaws = Conditions(2, 2, 2, 0, 3)
    scenario = Scenario(64, fabric, 2, [Fault(name)], conditions=flaws, series="full")
    truth = write_incident(scenario, tmp_path)
    snapshot = read_paths([tmp_path])
    records = snapshot.records
    assert (snapshot.unrecognised, records.problems) == ([], [])
    assert event in {each.kind for each in records.events}
    assert len(records.cables) >= truth.gpus
    assert {alert.fingerprint for alert in records.alerts} == {
        *truth.caused_alerts,
        *truth.unrelated_alerts,
    }


@pytest.mark.parametrize("fabric", ["ib", "roce"])
def test_batches_hold_what_the_parsers_read_from_the_files(tmp_path, fabric):
    scenario = Scenario(32, fabric, duration=90, series="full")
    write_incident(scenario, tmp_path)
    simulation = Simulation(scenario)
    direct = simulation.batches([simulation.step() for _ in range(3)])

    def totals(batches):
        sums = {}
        for batch in batches:
            sums[batch.signal] = sums.get(batch.signal, 0) + np.nansum(batch.values)
        return sums

    assert totals(read_paths([tmp_path]).records.series) == pytest.approx(totals(direct))


def test_nvl72_logs_one_xid_149_among_63_xid_145(tmp_path):
    truth = write_incident(Scenario(72, "nvl72", faults=[Fault("nvlink_xid")]), tmp_path)
    logs = {path.parent.name: path.read_text() for path in tmp_path.glob("hosts/*/dmesg.txt")}
    assert "".join(logs.values()).count("): 145,") == 63
    [host] = [host for host, text in logs.items() if "): 149," in text]
    assert truth.causes[0].roots[0].startswith(f"gpu/{host}/")


@needs_shared
def test_a_fault_on_an_imported_fabric_names_one_of_its_cables(tmp_path):
    topology = SHARED / "samples/ibnetdiscover/topograph-ndr-dgx.txt"
    scenario = Scenario(topology=topology, faults=[Fault("uplink_errors", onset=150)], duration=300)
    [cause] = write_incident(scenario, tmp_path).causes
    real = read_paths([topology]).records.cables
    cables = {"link/" + "--".join(sorted(f"{e.owner}:{e.local}" for e in (c.a, c.b))) for c in real}
    assert cause.roots[0] in cables
    assert not read_paths([tmp_path / "ibnetdiscover.txt"]).records.problems


def test_a_written_fabric_can_be_imported_again(tmp_path):
    write_incident(Scenario(128, tiers=3), tmp_path, until=30)
    cluster = Simulation(Scenario(topology=tmp_path / "ibnetdiscover.txt")).cluster
    assert (cluster.gpus, cluster.switch_tier.max()) == (128, 3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gpus": 8}, "at least 32"),
        ({"faults": [Fault("gremlins")]}, "no fault called 'gremlins'"),
        ({"faults": [Fault("pcie", near="gpu/n9999/0")]}, "no GPU called"),
        ({"faults": [Fault("pcie", job="nope")]}, "nothing to strike in job/nope"),
        ({"gpus": 32, "jobs": [JobSpec("1", 64)]}, "needs 8 hosts"),
    ],
)
def test_an_impossible_scenario_says_why(options, message):
    with pytest.raises(InputError, match=message):
        Simulation(Scenario(**options))


def test_the_command_writes_cases_and_never_overwrites_one(tmp_path, capsys):
    arguments = [str(tmp_path), "--gpus", "32", "--cases", "2", "--fault", "cooling"]
    assert main(arguments) == 0
    answers = json.loads((tmp_path / "answers.json").read_text())
    assert [answer["faults"][0]["kind"] for answer in answers.values()] == ["cooling"] * 2
    assert all((tmp_path / case / "squeue.json").exists() for case in answers)
    assert main(arguments) == 2
    assert "is not an empty folder" in capsys.readouterr().err
