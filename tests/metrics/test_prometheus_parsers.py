import csv
import json
import subprocess
import sys
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from prometheus_client.parser import text_string_to_metric_families

from graphsvc.ingest import read
from graphsvc.ingest.document import document_from_bytes, document_from_path
from graphsvc.ingest.metrics import catalogue
from graphsvc.ingest.metrics.alerts import parse_alerts
from graphsvc.ingest.metrics.exposition import TextParser
from graphsvc.ingest.metrics.query import RangeParser
from graphsvc.ingest.metrics.table import Metric
from graphsvc.model.errors import InputError
from graphsvc.model.records import PartRef
from support import SHARED, needs_shared
from support.prometheus import ORIGIN, samples, scrape

seeded = settings(derandomize=True, max_examples=120, deadline=None, database=None)

T0 = 1_790_000_010
HOST = PartRef("host", "n1")
OWN = [Metric("m_(a|b)", "host", "own", counter=False, bad="high", lane=("note",))]
TEMPERATURE = 'DCGM_FI_DEV_GPU_TEMP{gpu="%d",Hostname="n1"}'

notes = st.text(st.sampled_from('ab {}[]",=\\\n#é:'), min_size=1, max_size=8)
identities = st.tuples(st.sampled_from(["m_a", "m_b", "other"]), notes)
numbers = st.floats(-1e18, 1e18) | st.integers(0, 10**15)


def response(series, **spelling):
    result = [{"metric": labels, "values": points} for labels, points in series]
    body = {"status": "success", "data": {"resultType": "matrix", "result": result}}
    return json.dumps(body, **spelling).encode()


def gpus(*points, name="DCGM_FI_DEV_GPU_TEMP", **more):
    return response(
        ({"Hostname": "n1", "__name__": name, "gpu": str(index), **more}, each)
        for index, each in enumerate(points)
    )


@seeded
@given(st.dictionaries(identities, numbers, min_size=1), st.sampled_from(["", f" {T0}000"]))
def test_text_agrees_with_prometheus_client(series, stamp):
    text = "".join(
        f'{name}{{instance="n1",note={json.dumps(note, ensure_ascii=False)}}} {value!r}{stamp}\n'
        for (name, note), value in series.items()
    )
    expected = sorted(
        ("own", HOST, f"{each.name[-1]}/{each.labels['note']}", each.timestamp, each.value)
        for family in text_string_to_metric_families(text)
        for each in family.samples
        if each.name != "other"
    )
    parsed = scrape(text, OWN)
    assert (samples(parsed), parsed.counts["series"]) == (expected, len(series))


@seeded
@given(
    st.dictionaries(identities, st.dictionaries(st.integers(0, 3), numbers, min_size=1)),
    st.sampled_from([{"separators": (",", ":")}, {}, {"indent": 2}, {"sort_keys": True}]),
)
def test_range_json_agrees_with_json_loads(series, spelling):
    series[("m_a", "steady")] = dict.fromkeys(range(40), 1)
    data = response(
        (
            (
                {"instance": "n1", "__name__": name, "note": note},
                [[T0 + 0.5 + 30 * step, repr(value)] for step, value in sorted(points.items())],
            )
            for (name, note), points in series.items()
        ),
        **spelling,
    )
    expected = sorted(
        ("own", HOST, f"{labels['__name__'][-1]}/{labels['note']}", time, float(value))
        for each in json.loads(data)["data"]["result"]
        if (labels := each["metric"])["__name__"] != "other"
        for time, value in each["values"]
    )
    assert samples(RangeParser(OWN).parse(data, ORIGIN)) == expected


SEEDS = [
    (
        lambda *given: TextParser().parse(*given),
        f"{TEMPERATURE % 0} 5 {T0}000\nup 1\n".encode() * 2,
    ),
    (lambda *given: RangeParser().parse(*given), gpus([[T0, "5"], [T0 + 30, "6"]], [[T0, "7"]])),
    (
        parse_alerts,
        b'{"alerts":[{"labels":{"gpu":"1","host":"a"},"startsAt":"2026-09-21T14:17:00Z"}]}',
    ),
]
damage = st.binary(max_size=3) | st.sampled_from([*'"{}[],\n\\-', "null", "1e999", "[]"]).map(
    str.encode
)


@pytest.mark.parametrize(("parse", "data"), SEEDS, ids=["text", "range", "alerts"])
@seeded
@given(edits=st.lists(st.tuples(st.integers(0, 300), st.integers(0, 12), damage), max_size=3))
def test_damage_raises_nothing_but_input_error(parse, data, edits):
    for at, length, piece in edits:
        data = data[:at] + piece + data[at + length :]
    with suppress(InputError):
        for batch in parse(data, ORIGIN).records.series:
            assert batch.values.shape == (len(batch.keys), len(batch.times))


def test_malformed_lines_are_reported_and_the_rest_is_used():
    parsed = scrape(
        f"Title\n{TEMPERATURE % 0} 50\n{TEMPERATURE % 1} hot\n"
        f'DCGM_FI_DEV_GPU_TEMP{{gpu="2{TEMPERATURE % 3} 53\n'
        f'  {TEMPERATURE % 4}\t54 # {{trace="x"}} 1\n{(TEMPERATURE % 5)[:-3]}'
    )
    assert [value for *_, value in samples(parsed)] == [50, 54]
    assert [problem.line for problem in parsed.records.problems] == [1, 3, 4, 6]
    with pytest.raises(InputError, match="scrape:1: not a Prometheus sample"):
        scrape("<html>Bad gateway</html>")


def test_several_scrapes_in_one_file():
    line = TEMPERATURE % 0
    assert [each[-2:] for each in samples(scrape(f"{line} 50\n{line} 40\n"))] == [(None, 40)]
    timed = scrape(f"{line} 50 {T0}000\n{line} 40 {T0 + 30}000\n")
    assert [each[-2:] for each in samples(timed)] == [(T0, 50), (T0 + 30, 40)]


def test_targets_scraped_at_different_phases_share_one_grid():
    federated = scrape("".join(f"{TEMPERATURE % n} 50 {T0 + n}000\n" for n in range(9)))
    assert federated.records.series[0].values.tolist() == [[50]] * 9
    raw = gpus(*([[T0 + n + 30 * step, "50"] for step in range(4)] for n in range(9)))
    assert RangeParser().parse(raw, ORIGIN).records.series[0].values.tolist() == [[50] * 4] * 9


def test_unchanged_series_keep_their_lists():
    parser, points = RangeParser(), [[T0, "50"]]
    first = parser.parse(gpus(points, points), ORIGIN).records
    parser.parse(gpus(points, name="DCGM_FI_DEV_SM_CLOCK"), ORIGIN)
    later = [[T0 + 30, "61.5"]]
    for data in (gpus(later, later), gpus(later, later, pod="new")):
        again = parser.parse(data, ORIGIN).records
        assert again.series[0].keys is first.series[0].keys
        assert again.gpus is first.gpus
        assert again.series[0].values.tolist() == [[61.5], [61.5]]
    grown = parser.parse(gpus(later, later, later), ORIGIN).records
    assert (len(grown.series[0].keys), len(first.series[0].keys)) == (3, 2)


def test_a_parser_that_had_to_forget_is_still_right(monkeypatch):
    monkeypatch.setattr(catalogue, "MAX_LABEL_SETS", 2)
    monkeypatch.setattr(catalogue, "MAX_LAYOUT_SERIES", 500)
    parser = TextParser()
    for index in [*range(6), *range(6)]:
        parsed = parser.parse(f"{TEMPERATURE % index} 50".encode(), ORIGIN)
        assert parsed.records.gpus[0].index == index


def test_instant_queries_and_other_spellings():
    labels = {"__name__": "DCGM_FI_DEV_GPU_TEMP", "gpu": "0", "Hostname": "n1"}
    for series in (
        {"metric": labels, "value": [T0, "50"]},
        {"values": [[T0, 50]], "metric": labels},
    ):
        body = {"data": {"result": [series]}, "warnings": ["partial"]}
        parsed = RangeParser().parse(json.dumps(body).encode(), ORIGIN)
        assert [each[-2:] for each in samples(parsed)] == [(T0, 50)]
        assert [each.cause for each in parsed.records.problems] == ["Prometheus warns: partial"]


def test_a_torn_or_partly_wrong_response_gives_its_whole_series():
    points = [[T0, "50"]]
    for data in (gpus(points, points)[:-20], gpus(points, [[T0, "hot"]])):
        parsed = RangeParser().parse(data, ORIGIN)
        assert (len(samples(parsed)), len(parsed.records.problems)) == (1, 1)


def test_responses_on_lines_are_read_together():
    data = gpus([[T0, "50"]]) + b"\n" + gpus([[T0, "900"]], name="DCGM_FI_DEV_SM_CLOCK")
    parsed = read.parse(document_from_bytes(b"$ curl prometheus\n" + data, ORIGIN))
    assert ([each[-1] for each in samples(parsed)], parsed.records.problems) == ([900, 50], [])


def test_errors_and_empty_answers():
    refusal = b'{"status":"error","errorType":"execution","error":"too many samples"}'
    with pytest.raises(InputError, match=r"refused the query \(execution\): too many samples"):
        read.parse(document_from_bytes(refusal, ORIGIN))
    assert RangeParser().parse(response([]), ORIGIN).counts["series"] == 0
    assert scrape("").counts["series"] == 0
    nameless = RangeParser().parse(response([({"gpu": "0"}, [[T0, "1"]])]), ORIGIN)
    assert "no __name__" in nameless.records.problems[0].cause


def test_recognition_loads_no_array_library():
    code = "import sys, graphsvc.ingest.metrics.sources; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


@needs_shared
def test_the_counts_of_real_captures():
    with (SHARED / "sources.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    rows = [row for row in rows if row["file"].endswith(".prom") or "/alertmanager/" in row["file"]]
    assert rows
    for row in rows:
        facts = dict(each.split("=") for each in row["facts"].split())
        parsed = read.parse(document_from_path(SHARED / row["file"]))
        counts = {"non_metric_lines": sum(bool(each.line) for each in parsed.records.problems)}
        for name in facts.keys() & {"samples", "gpus", "hosts", "alerts", "non_metric_lines"}:
            assert (counts | parsed.counts).get(name, 0) == int(facts[name]), (row["file"], name)


@seeded
@given(
    st.lists(st.tuples(st.sampled_from(["a", "b", "a]", '"]]}']), numbers), max_size=3), st.data()
)
def test_an_answer_reads_the_same_whatever_came_before_it(first, data):
    def answer(series, time):
        named = [
            {"__name__": "m_a", "instance": f"n{n}", "note": s[0]} for n, s in enumerate(series)
        ]
        points = [[[time + data.draw(st.sampled_from([0] * 9 + [1])), repr(s[1])]] for s in series]
        return response(zip(named, points, strict=True))

    notes = [data.draw(st.sampled_from([note] * 5 + ["b"])) for note, _ in first]
    more = data.draw(st.sampled_from([[]] * 5 + [["a"]]))
    second = answer([(note, data.draw(numbers)) for note in notes + more], T0 + 30)
    parser = RangeParser(OWN)
    parser.parse(answer(first, T0), ORIGIN)
    assert samples(parser.parse(second, ORIGIN)) == samples(RangeParser(OWN).parse(second, ORIGIN))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ([["9"], ["10"]], [["10"], ["9"]]),  # as long as before, but a digit has moved
        ([["1"], ["2"]], [["1", "1", "3"], ["2", "2", "2"]]),
        ([["1", "2"], ["3", "4"]], [["5"], ["6"]]),
        ([["0"]] * 200, [["0", "0"]] * 150 + [["0", "7"]] + [["0", "0"]] * 49),
        ([["0"]] * 200, [["0", "0"]] * 150 + [["4"]] + [["0", "0"]] * 49),
    ],
)
def test_known_series_are_read_right_with_other_points(before, after):
    def answer(rows, start):
        named = [{"__name__": "m_a", "instance": f"n{n}"} for n in range(len(rows))]
        points = [[[start + 30 * n, value] for n, value in enumerate(row)] for row in rows]
        return response(zip(named, points, strict=True))

    parser = RangeParser(OWN)
    parser.parse(answer(before, T0), ORIGIN)
    assert samples(parser.parse(answer(after, T0 + 60), ORIGIN)) == sorted(
        ("own", PartRef("host", f"n{host}"), "a", T0 + 60 + 30 * n, float(value))
        for host, row in enumerate(after)
        for n, value in enumerate(row)
    )
