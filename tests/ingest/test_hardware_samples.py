"""Each public sample gives the counts that were taken from it independently."""

import csv

import pytest

from graphsvc.ingest.document import document_from_path
from graphsvc.ingest.read import parse
from support import SHARED, needs_shared

pytestmark = needs_shared

# By folder: each of our counts, and the listed fact that it must equal.
COUNTS = {
    "ibnetdiscover": {"switches": "switches", "aggregation_nodes": "aggregation_nodes"},
    "ibnetdiscover-ports": {"switches": "switches"},
    "iblinkinfo": {"switches": "switches", "ports_down": "down_rows"},
    "ibstat": {"nics": "cas"},
    "ibdev2netdev": {"nics": "rows"},
    "lldp": {"links": "neighbours"},
    "slurm-topology": {"switches": "switches", "nvlink_domains": "blocks", "hosts": "nodes"},
    "nvidia-smi-topo": {"gpus": "gpus", "nics": "nics"},
    "nvidia-smi-xml": {"gpus": "gpus"},
    "nvidia-smi-csv": {"gpus": "gpus"},
    "nvidia-smi-nvlink": {"gpus": "gpus", "events": "all_inactive"},
    "sonic-pfc": {"ports": "ports"},
    "kernel-log": {name: name for name in ("xid_lines", "sxid_lines")}
    | {"link_down_lines": "lost_carrier"},
}


def samples(*folders):
    if not SHARED.is_dir():
        return []
    with (SHARED / "sources.tsv").open(encoding="utf-8") as table:
        rows = [row for row in csv.DictReader(table, delimiter="\t") if "/" in row["file"]]
    return [
        pytest.param(
            SHARED / row["file"],
            dict(fact.split("=", 1) for fact in row["facts"].split()),
            id=row["file"],
        )
        for row in rows
        if row["file"].split("/")[1] in folders
    ]


@pytest.mark.parametrize(("path", "facts"), samples(*COUNTS))
def test_counts(path, facts):
    parsed = parse(document_from_path(path))
    listed = {
        ours: int(facts[fact]) for ours, fact in COUNTS[path.parent.name].items() if fact in facts
    }
    assert {name: parsed.counts.get(name, 0) for name in listed} == listed
    problems = [each for each in parsed.records.problems if "not understood" not in each.cause]
    assert bool(problems) == ("ibpanic" in path.name)


@pytest.mark.parametrize(
    ("path", "facts"), samples("ibnetdiscover", "ibnetdiscover-ports", "iblinkinfo")
)
def test_cables(path, facts):
    counts = parse(document_from_path(path)).counts
    # One edited sample plugs a single aggregation node into two switches.
    in_switch = 2 if "odd-names" in path.name else counts["aggregation_nodes"]
    assert counts["links"] + in_switch == int(facts["links"])


def test_a_coarse_topology_with_repeated_switch_names():
    counts = parse(document_from_path(SHARED / "traces/lingjun-2023/topo.csv")).counts
    assert counts == {"hosts": 847, "switches": 1 + 3 + 119}
