"""`[faults.NAME]` in the configuration."""

import json
from dataclasses import replace

import pytest

from graphsvc.cli.main import main
from graphsvc.faults.catalogue import CATALOGUE
from graphsvc.model.errors import ConfigError
from graphsvc.scoring.score import score
from graphsvc.service.config import load_config
from graphsvc.service.live import LiveService
from graphsvc.sim import Fault, write_incident
from support.samples import observed
from support.simulated import diagnose_scenario, two_jobs


@pytest.fixture
def site(tmp_path):
    def write(text):
        (tmp_path / "site.toml").write_text(text)
        return tmp_path / "site.toml"

    return write


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[faults.gpu_termal]", "faults.gpu_termal: is not a fault; is it gpu_thermal?"),
        ("[faults.gremlins]", "faults.gremlins: is not a fault; choose from "),
        ("[[faults]]", "faults: must be a table"),
        ("[faults]\npcie = false", "faults.pcie: must be a table"),
        ("[faults.pcie]\nenable = false", "faults.pcie.enable: is not a setting"),
        ('[faults.pcie]\nenabled = "no"', "faults.pcie.enabled: must be a valid boolean"),
        ("[faults.unexplained]\nenabled = false", "faults.unexplained.enabled: cannot be changed"),
        ("[faults.pcie]\nlimits = 5", "faults.pcie.limits: must be a table"),
        ("[faults.pcie.limits]\nclock = 5", "limits.clock: is not a limit of this fault; choose"),
        ("[faults.gc_pause.limits]\nx = 5", "limits.x: is not a limit of this fault; it has none"),
        ('[faults.pcie.limits]\npcie_width = "16"', "pcie_width: must be a valid number"),
        ("[faults.pcie.limits]\npcie_width = nan", "pcie_width: must be a finite number"),
        ("[faults.pcie.limits]\npcie_replays = -1", "pcie_replays: must be 0 or more"),
        ("[faults.pcie]\nsignatures = ['AER']", "faults.pcie.signatures[1]: must be a table"),
        ("[[faults.pcie.signatures]]\npattern = '('", "[1].pattern: is not a regular expression"),
        ("[[faults.pcie.signatures]]\npattern = 'a|'", "[1].pattern: matches an empty line"),
        ("[[faults.pcie.signatures]]\npattern = 'a'\nlog = 'bmc'", "log: must be 'job' or"),
        ("[[faults.pcie.signatures]]\npattern = 'a'\ncertainty = 90", "certainty: must be less"),
    ],
)
def test_a_bad_entry_is_named(site, text, cause):
    with pytest.raises(ConfigError) as refusal:
        load_config(site(text))
    assert cause in str(refusal.value)
    assert "site.toml: faults" in str(refusal.value)


def test_a_site_changes_its_own_catalogue_only(site):
    text = "[faults.disk]\nenabled = false\n[[faults.pcie.signatures]]\npattern = 'riser \\d'"
    catalogue = load_config(site(text)).catalogue
    assert list(catalogue) == [name for name in CATALOGUE if name != "disk"]
    *built_in, added = catalogue["pcie"].signatures
    assert (tuple(built_in), added.pattern) == (CATALOGUE["pcie"].signatures, r"riser \d")


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("", {"link_errors"}),
        ("[faults.link_errors]\nenabled = false", set()),
        ("[faults.link_errors.limits]\nlink_errors = 5000", set()),
        ("[faults.link_errors.limits]\nreceived_light = -5", {"link_errors", "received_light"}),
    ],
)
def test_limits_and_switches_hold(site, text, found):
    seen = observed(link_errors={"a": [1.0] * 40}, received_light={"a": [-6.0] * 40})
    seen = replace(seen, catalogue=load_config(site(text)).catalogue)
    assert {finding.signal for finding in score(seen).findings} == found


def test_drops_past_a_sites_limit_can_still_stop_a_job(site):
    catalogue = load_config(site("[faults.link_flap.limits]\nlink_downs = 3")).catalogue
    seen = observed(link_downs={"a": [0.0] * 30 + [1 / 30, 0.0] * 5})
    (finding,) = score(replace(seen, catalogue=catalogue)).findings
    assert finding.facts.stops
    assert finding.last_sign > finding.since


def test_the_limit_of_heat_decides_which_gpus_are_hot(site, database, cluster, tmp_path):
    seen = diagnose_scenario(two_jobs(Fault("warm_gpu")), tmp_path, database, cluster).flow
    seen = seen.observe(float(seen.window.times[-1]))

    def hot(limit):
        text = f"[faults.gpu_thermal.limits]\ntemperature = {limit}"
        found = score(replace(seen, catalogue=load_config(site(text)).catalogue)).findings
        return sum(finding.signal == "temperature" for finding in found)

    assert (hot(95), hot(80)) == (0, 1)
    assert hot(40) > 100


def test_diagnose_takes_the_sites_faults(site, cluster, cli_env, tmp_path, capsys):
    write_incident(two_jobs(Fault("pcie")), tmp_path / "case")

    def kinds(*more):
        assert (
            main(["diagnose", str(tmp_path / "case"), "--cluster", cluster, "--json", *more]) == 0
        )
        return [each["kind"] for each in json.loads(capsys.readouterr().out)["incidents"]]

    assert kinds() == ["pcie"]
    (without,) = kinds("--config", str(site("[faults.pcie]\nenabled = false")))
    assert without in ("slow_rank", "unexplained")
    assert main(["diagnose", str(tmp_path / "case"), "--config", str(site("[faults.pci]"))]) == 2
    assert "faults.pci: is not a fault" in capsys.readouterr().err


def test_the_service_takes_the_sites_faults(site, database, cluster, tmp_path):
    config = load_config(site(f'cluster = "{cluster}"\n[faults.pcie]\nenabled = false'))
    live = LiveService(config, database, folder=tmp_path / "live")
    try:
        assert CATALOGUE.keys() - live.tick(1_790_000_000.0).assessment.seen.catalogue.keys() == {
            "pcie"
        }
    finally:
        live.stop()
