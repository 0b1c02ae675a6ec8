"""A site's own log lines, from its configuration to the verdict. The logs are written by hand."""

import pytest

from graphsvc.service.config import load_config
from graphsvc.service.snapshot import diagnose_paths
from support.two_buildings import through_pickles

SACCT = (
    "JobID|JobIDRaw|JobName|State|Start|End|NodeList|AllocTRES\n"
    "7|7|train|FAILED|2026-09-21T13:00:00|2026-09-21T14:01:00|n[1-2]|gres/gpu=8,node=2\n"
)
STEPS = "".join(
    f" [2026-09-21 13:{20 + n}:00] iteration {n * 10 + 10}/ 9000 | "
    "elapsed time per iteration (ms): 6000.0 | lm loss: 2.5 |\n"
    for n in range(40)
)
LOGS = {
    "job": {"slurm-7.out": STEPS + "2026-09-21 14:00:20 site-check: n2 lost riser 3\n"},
    "kernel": {"hosts/n2/dmesg.txt": "[Mon Sep 21 14:00:20 2026] site-check: n2 lost riser 3\n"},
}


@pytest.fixture
def verdicts(database, cluster, tmp_path):
    def run(log, settings, spread=None):
        for name, text in {"sacct.txt": SACCT, "slurm-7.out": STEPS, **LOGS[log]}.items():
            (tmp_path / "case" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "case" / name).write_text(text)
        (tmp_path / "site.toml").write_text(settings)
        catalogue = load_config(tmp_path / "site.toml").catalogue
        report = diagnose_paths(
            [tmp_path / "case"], database, cluster=cluster, catalogue=catalogue, spread=spread
        ).report
        return [(each.kind, each.root) for each in report.incidents if each.blame != "unknown"]

    return run


def signature(log, pattern, fault="gpu_failure"):
    return f"[[faults.{fault}.signatures]]\nlog = '{log}'\npattern = '{pattern}'"


@pytest.mark.parametrize("log", LOGS)
def test_a_sites_line_means_nothing_until_it_is_declared(verdicts, log):
    assert verdicts(log, "") == []


@pytest.mark.parametrize("spread", [None, through_pickles])
@pytest.mark.parametrize("log", LOGS)
@pytest.mark.parametrize(
    "pattern", [r"site-check: (?P<host>\S+) lost riser \d", r"(?i)(?<=: )(?P<host>\S+) LOST RISER"]
)
def test_a_sites_line_names_its_fault_and_host(verdicts, log, pattern, spread):
    assert verdicts(log, signature(log, pattern), spread) == [("gpu_failure", "host/n2")]
