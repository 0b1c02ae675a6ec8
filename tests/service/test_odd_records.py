"""Seeded odd records go through to Neo4j. Only the door may stop one, and it stops no other."""

import json
import os
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from graphsvc.ingest.saved import dump_records
from graphsvc.model import records as model
from graphsvc.model.errors import InputError
from graphsvc.model.names import LABELS
from support.pushed_service import NOW, Pushed, logged, step

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy's, of infinities
seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("GRAPHSVC_TEST_EXAMPLES", "10")),
    phases=[Phase.generate],  # each example builds on the graph that those before it left
    suppress_health_check=list(HealthCheck),
)
AT_THE_DOOR = ("a name is", "a number is", "a time is")

ODD_TEXTS = [
    *("", " ", "a/b", "/", "..", "a--b", "a:1", "[", "0", "-1", "9" * 30, "²", "NaN", "null"),
    *("a\0b", "'\"`$x\\", "{x}", "a\nb", "机柜一", "caf\udce9", "é" * 499, "x" * 9000),
]
texts = (
    st.sampled_from(["n1", "n2", "7", "mlx5_0", "1"])
    | st.sampled_from(ODD_TEXTS)
    | st.text(max_size=4)
)
wholes = st.integers(0, 3) | st.sampled_from([-1, -2, 2**31, 2**53, 2**63 - 1, 2**63, -(2**70)])
floats = st.sampled_from([0.0, 1.0, -1.0, 1e308, 5e-324, float("inf"), float("nan")])
times = st.sampled_from([NOW, NOW - 100, NOW - 1e6, NOW * 1000, None]) | floats
values = texts | wholes | floats | st.booleans()
facts = st.dictionaries(
    st.sampled_from(["name", "until", "model", "serial"]) | texts, values, max_size=2
)
parts = st.builds(model.PartRef, st.sampled_from(sorted(LABELS)), texts, texts, texts)
ends = st.builds(
    model.CableEnd, st.sampled_from(["switch", "nic", "unknown"]), texts, texts, hca_port=wholes
)


def some(strategy):
    return st.lists(strategy, min_size=1, max_size=4)


def several(strategy):
    return st.lists(strategy, max_size=2).map(tuple)


@st.composite
def batches(draw):
    keys = draw(some(st.builds(model.SeriesKey, parts, texts)))
    signal = draw(st.sampled_from(["clock", "temperature", "link_errors", "storage_wait"]))
    at = np.array([draw(times)], float)
    return model.SeriesBatch(signal, keys, at, np.full((len(keys), 1), draw(floats)))


maybe = st.none() | wholes
allocations = several(
    st.builds(model.Allocation, texts, st.none() | several(wholes), st.none() | st.integers(-1, 8))
)
records = st.builds(
    model.Records,
    hosts=some(st.builds(model.HostRecord, texts, texts, texts, texts, several(texts), facts)),
    gpus=some(st.builds(model.GpuRecord, texts, maybe, texts, nics=several(texts), facts=facts)),
    nics=some(st.builds(model.NicRecord, texts, texts, texts, several(texts), facts=facts)),
    switches=some(st.builds(model.SwitchRecord, texts, texts, facts)),
    cables=some(st.builds(model.CableRecord, ends, ends, gbps=floats, facts=facts)),
    jobs=some(
        st.builds(
            model.JobRecord, texts, start=times, end=times, allocations=allocations, facts=facts
        )
    ),
    ranks=some(st.builds(model.RankRecord, texts, wholes, texts, maybe, stage=maybe)),
    communicators=some(st.builds(model.CommunicatorRecord, texts, texts, several(wholes))),
    events=some(
        st.builds(model.EventRecord, part=parts, time=times, code=maybe, text=texts, facts=facts)
    ),
    series=some(batches()),
)

anything = values | st.none() | st.lists(values, max_size=2) | facts


def objects(**usual):
    """The usual fields, of which a few hold something else."""
    odd = st.dictionaries(st.sampled_from(sorted(usual)), anything, max_size=2)
    return st.builds(lambda own, others: own | others, st.fixed_dictionaries(usual), odd)


rank = {"job": texts, "rank": st.integers(0, 3), "time": st.just(NOW), "step": wholes}
lines = (
    objects(**rank, host=texts, gpu=wholes, gpu_uuid=texts, step_time_s=floats, loss=floats)
    | objects(**rank, event=st.from_type(model.EventKind), text=texts, layer=values, peer=values)
    | objects(**rank, groups=st.dictionaries(texts, st.lists(wholes, max_size=3), max_size=2))
)
metric = st.builds('DCGM_FI_DEV_GPU_TEMP{{gpu="{}",UUID="{}"}} {}\n'.format, texts, texts, floats)
xid = objects(
    kind=st.just("xid"), gpu=wholes, code=wholes, time=st.just(NOW), text=texts, uuid=texts
)
report = objects(host=st.just("n3"), time=st.just(NOW), metrics=metric, events=some(xid))
labels = st.dictionaries(st.sampled_from(["alertname", "instance", "gpu", "job_id"]), values)
alert = objects(labels=labels, startsAt=texts, fingerprint=texts, annotations=facts)
pushes = st.tuples(
    some(lines).map(lambda rows: ("steps", "\n".join(map(json.dumps, rows)))),
    report.map(lambda body: ("agent", json.dumps(body))),
    some(alert).map(lambda alerts: ("alerts", json.dumps({"alerts": alerts}))),
)


@pytest.fixture
def site(database, cluster, tmp_path):
    (tmp_path / "site").mkdir()
    source = {"name": "site", "kind": "files", "paths": [tmp_path / "site"]}
    with Pushed(database, cluster, tmp_path / "live", sources=[source]) as pushed:
        yield pushed


def assert_it_goes_on(site):
    mark = f"sound at {site.now}"
    report = site.tick(step("sound", time=site.now) + logged(mark, "sound", site.now))
    assert mark in site.stored("Event", "text")
    assert "sound" in [job.id for job in report.jobs]
    assert [cause for _, cause in site.quarantined() if not cause.startswith(AT_THE_DOOR)] == []


@seeded
@given(pushes)
def test_odd_pushes(site, bodies):
    for kind, body in bodies:
        with suppress(InputError):
            site.service.push(kind, body.encode())
    assert_it_goes_on(site)


# A file of saved records may lack the facts that a parser would give an event, and a detector then
# fails alone.
@pytest.mark.usefixtures("detectors_fail_alone")
@seeded
@given(records)
def test_odd_records_of_every_kind_from_a_source(site, tmp_path, said):
    (tmp_path / "site" / "said.json").write_bytes(dump_records(said))
    assert_it_goes_on(site)
    (source,) = site.service.sources()
    assert source.healthy and not any(
        "damaged" in each or "bug" in each for each in source.problems
    )
