"""What is known about a fault is in its declaration, and everything else reads that."""

import ast
import re
from pathlib import Path
from typing import get_args

import pytest

from graphsvc.faults import table
from graphsvc.faults.catalogue import CATALOGUE
from graphsvc.model.names import LABELS
from graphsvc.model.records import EventKind
from graphsvc.model.signals import SIGNALS

ROOT = Path(__file__).parents[2]
# Detectors say which fault they suspect, and the simulator shares nothing with the product.
MAY_NAME = ("faults", "scoring", "sim")
KINDS = {name for fault in CATALOGUE.values() for name in (fault.name, fault.kind)}
# These are also parts, signals, events or plain words, so they count only beside a fault's `kind`.
AMBIGUOUS = {*LABELS, *SIGNALS, *get_args(EventKind), "config", "congestion", "pcie", "exception"}
OF_A_FAULT = re.compile(r"(incident|finding|fault|warning|cause|candidate)\w*\.(kind|name)\b")


def kinds_named(source):
    tree = ast.parse(source)
    compared = [
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.Compare) and OF_A_FAULT.search(ast.unparse(node))
    ]

    def words(node):
        return {each.value for each in ast.walk(node) if isinstance(each, ast.Constant)} & KINDS

    return (words(tree) - AMBIGUOUS).union(*map(words, compared))


@pytest.mark.parametrize(
    ("source", "named"),
    [
        ('tainted = kind == "sdc"', {"sdc"}),
        ('incident.kind in ("switch", "power")', {"switch", "power"}),
        ('names.kind_of(part) == "switch"', set()),
    ],
)
def test_the_search_tells_a_fault_from_a_part(source, named):
    assert kinds_named(source) == named


def test_no_module_outside_the_catalogue_and_the_detectors_names_a_kind():
    modules = {*ROOT.glob("graphsvc/**/*.py"), *ROOT.glob("ingest/**/*.py")}
    modules.remove(ROOT / "ingest/metrics/rows/gpus.py")  # exporters' own words, as `gpu_clock`
    found = {
        str(path.relative_to(ROOT)): kinds_named(path.read_text("utf-8"))
        for path in modules
        if path.relative_to(ROOT).parts[1] not in MAY_NAME
    }
    assert {path: kinds for path, kinds in found.items() if kinds} == {}


def test_no_statement_names_a_kind():
    found = {
        (path.name, word)
        for path in ROOT.glob("cypher/**/*.cypher")
        for word in re.findall(r"kind(?::| =| <>) '(\w+)'", path.read_text("utf-8"))
        if word in KINDS - {*LABELS, *get_args(EventKind)}
    }
    assert not found


def test_the_table_of_faults_is_current():
    written = (ROOT / "docs/faults.md").read_text("utf-8")
    assert written == table.page(), "run `python -m graphsvc.faults.table docs/faults.md`"


def test_the_table_says_what_shows_each_fault():
    assert [name for name, fault in CATALOGUE.items() if not list(table.signs_of(fault))] == []
