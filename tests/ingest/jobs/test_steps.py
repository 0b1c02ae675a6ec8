from math import inf
from unittest.mock import patch

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from graphsvc.ingest import plain_table
from graphsvc.ingest.read import LogStream
from graphsvc.ingest.source import Origin
from graphsvc.model.errors import InputError
from graphsvc.model.records import CommunicatorRecord, PartRef, RankRecord
from support.job_files import TWO_PM, fixture, read, rows


def test_csv():
    records = read(fixture("steps.csv"))
    assert rows(records)[-1] == {"step": 2, "rank": 1, "time": TWO_PM + 3, "step_time_s": 1.5}
    assert records.ranks == [RankRecord("7", n, f"n{n + 1}", stage=n) for n in (0, 1)]


def test_csv_saved_by_a_spreadsheet():
    text = fixture("steps.csv")
    saved = text.replace(",", ";").replace(".", ",").replace("2026-09-21", "21.09.2026")
    saved = "\ufeffRun 7;;\n\n" + saved.replace("step_time_s", "Step time (s)") + ";;;;;;\n"
    assert rows(read(saved.replace("\n", "\r\n"))) == rows(read(text))


NUMBERS = st.sampled_from(["0", "1", "7", "900", "2.5", "-1", ".5", "3.", "1e3", "1790000000.25"])
ODD = st.sampled_from(["", "-", "nan", "inf", "1e999", "1_0", "0x1", "n1", "total", "1,2", "step"])


@settings(deadline=None, derandomize=True, max_examples=200)
@given(
    st.permutations(["step", "rank", "time", "step_time_ms", "host", "job", "other"]),
    st.lists(st.lists(NUMBERS, min_size=7, max_size=7), min_size=1, max_size=5),
    st.lists(st.tuples(st.integers(0, 34), ODD), max_size=1),
)
@example(["host", "step", "rank"], [["total", "1", "0"], ["n1", "1", "1"]], [])
def test_a_short_plain_table_is_read_as_any_other(columns, cells, damage):
    def outcome():
        try:
            records = read(text)
        except InputError as error:
            return str(error)
        tables = [(table.job, table.rows.to_csv()) for table in records.steps]
        return tables, records.ranks, records.problems

    for place, odd in damage:
        cells[place // 7 % len(cells)][place % 7] = odd
    text = "".join(",".join(line) + "\n" for line in (columns, *cells))
    with patch.object(plain_table, "_MOST_BYTES", 0):
        expected = outcome()
    assert outcome() == expected


def test_a_spreadsheets_total_is_no_rank():
    text = fixture("steps.csv")
    assert rows(read(text + "Total,6,2,,2,5.5,7.5\n")) == rows(read(text))


def test_a_spreadsheets_count_of_days_is_not_read_as_1970():
    (table,) = read("time,step,rank\n46286.5,1,0\n").steps
    assert table.rows["time"].tolist() == [1_789_992_000]  # 2026-09-21 12:00 UTC
    with pytest.raises(InputError, match="count of days"):
        read("time,step,rank\n46286.5,1,0\n46386.5,2,0\n")


def test_a_logged_nan_is_not_an_empty_cell_nor_a_typo():
    records = read("step,rank,loss\n1,0,NaN\n2,0,\n3,0,x\n4,0,-inf\n")
    assert [row.get("loss") for row in rows(records)][:3] == [inf, None, None]
    assert [problem.line for problem in records.problems] == [4]


def test_rows_go_to_their_jobs_and_a_rank_to_its_last_host():
    records = read("job,step,rank,host\na,5,0,n1\n,1,0,n9\na,4,0,n2\na,x,0,n3\na,5,0,\n")
    assert {t.job: t.rows["step"].tolist() for t in records.steps} == {"a": [5, 4, 5], "7": [1]}
    assert [(rank.job, rank.host) for rank in records.ranks] == [("7", "n9"), ("a", "n2")]
    assert [problem.line for problem in records.problems] == [5]


def test_a_table_without_ranks_says_what_it_lacks():
    with pytest.raises(InputError, match="step and rank"):
        read("step,loss\n1,2.5\n")


def test_json_lines_with_the_probes_rows_and_a_torn_end():
    records = read(fixture("steps.jsonl") + '{"step": 4, "ra', job="")
    assert [(row["time"] - 1790000000, row.get("loss")) for row in rows(records)] == [
        (0.5, 2.5),
        (2, inf),
        (3.5, None),
    ]
    assert records.ranks == [RankRecord("7", 0, "n1", gpu=3, uuid="GPU-a")]
    assert records.communicators == [CommunicatorRecord("7", "dp", (0, 1))]
    (event,) = records.events
    assert (event.part, event.step, event.facts) == (
        PartRef("rank", "7", "0"),
        2,
        {"layer": "mlp.3"},
    )
    assert [problem.line for problem in records.problems] == [6]


def test_megatron_steps_and_checkpoints():
    records = read(fixture("megatron.log"))
    first, second = rows(records)
    assert (first["rank"], first["step_time_s"], first["loss"], first["val_loss"]) == (
        -1,
        2,
        2.5,
        2.75,
    )
    assert (second["step_time_s"], second["loss"], second["grad_norm"]) == (1.5, inf, inf)
    assert [(event.kind, event.step, event.time - TWO_PM) for event in records.events] == [
        ("checkpoint_load", 100, 8),
        ("checkpoint_start", 101, 10),
        ("checkpoint_end", 101, 15.5),
    ]


def test_a_torn_megatron_line_gives_no_wrong_number():
    text = fixture("megatron.log")
    records = read(text[: text.rindex("1.5 |") + 1])
    assert (len(rows(records)), [problem.line for problem in records.problems]) == (1, [6])


def test_a_growing_log_hands_each_step_over_once():
    stream, seen = LogStream(Origin("log")), []
    for line in fixture("megatron.log").splitlines():
        stream.feed([line])
        seen += [row["step"] for row in rows(stream.result().records)]
    assert seen == [101, 102]


def line(start):
    return next(
        each for each in fixture("frameworks.log").splitlines(True) if each.startswith(start)
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (line("Training"), [(4, 0.75, 2.5)]),
        (line("DLLL"), [(3, 1.5, 2.5)]),
        (line(":::") + line(":::").replace("4194304", "8388608"), [(1, 6.5, 2.5), (2, 6.5, 2.5)]),
        (
            "Epoch 0:   1%|  | 1234/9000 [9:07<78:01, reduced_train_loss=2.500, "
            "global_step=1.23e+3, train_step_timing in s=4.250]\n" * 2,
            [(1234, 4.25, 2.5)],
        ),
        (
            line("[titan") * 2 + line("[titan").replace(":00,", ":15,").replace(" 10 ", " 20 "),
            [(10, None, 8.5), (20, 1.5, 8.5)],
        ),
        (
            line("[2026-09-21 14:00:00,") + "[2026-09-21 14:00:20,000] [INFO] [timer.py:260:stop] "
            "epoch=0/micro_step=40/global_step=20, RunningAvgSamplesPerSec=9.5",
            [(10, None, None), (20, 2, None)],
        ),
    ],
)
def test_other_frameworks(text, expected):
    found = [(row["step"], row.get("step_time_s"), row.get("loss")) for row in rows(read(text))]
    assert found == expected


def test_deepspeed_does_not_repeat_megatrons_steps():
    assert len(rows(read(line("[2026-09-21 14:00:00,") + fixture("megatron.log")))) == 2
