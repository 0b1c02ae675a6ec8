import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from graphsvc.ingest.jobs.step_tables import step_table
from graphsvc.model.records import Records
from graphsvc.series.steps import Steps
from graphsvc.service.config import Retention
from graphsvc.service.stores.archive import Archive

rows = st.lists(st.tuples(st.integers(0, 12), st.integers(-1, 1)), min_size=1, max_size=4)
tables = st.builds(
    lambda cells, measure: step_table(
        "1",
        {
            "step": [step for step, _ in cells],
            "rank": [rank for _, rank in cells],
            "time": [10.0 * step - rank for step, rank in cells],
            measure: [step / 2 for step, _ in cells],
        },
    ),
    rows,
    st.sampled_from(["loss", "loss", "loss", "step_time_s"]),
)
cycles = st.lists(st.tuples(st.lists(tables, max_size=3), st.integers(0, 40)), max_size=8)


def as_set(frame):
    return {frozenset((k, v) for k, v in row.items() if v == v) for row in frame.to_dict("records")}


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(cycles)
def test_steps_hold_what_was_added_and_not_forgotten_and_never_change_a_given_frame(cycles):
    steps, expected, given_out = Steps(), set(), []
    for added, before in cycles:
        for table in added:
            steps.add("1", [table])
            expected |= as_set(table.rows)
        steps.forget(before)
        expected = {row for row in expected if dict(row)["time"] >= before}
        assert (as_set(steps["1"]) if "1" in steps else set()) == expected
        given_out += [(frame, frame.copy()) for frame in steps.values()]
    for frame, as_it_was in given_out:
        pd.testing.assert_frame_equal(frame, as_it_was)


def test_rows_that_come_again_or_late_stand_once_and_in_order():
    steps = Steps()
    for numbers in ([1, 3], [2, 3], [4], [4]):
        steps.add("1", [step_table("1", {"step": numbers, "rank": numbers, "time": numbers})])
    assert steps["1"]["step"].tolist() == [1, 2, 3, 4]
    assert steps["1"]["step"].dtype == np.int64


def test_the_archive_gives_back_few_rows_and_many_as_they_were(tmp_path):
    archive = Archive(tmp_path, Retention())
    kept = [
        step_table(job, {"step": range(n), "rank": [-1] * n, "time": [5.0] * n, "loss": loss})
        for job, n, loss in (("few", 2, [np.inf, np.nan]), ("many", 2000, np.arange(2000) / 7))
    ]
    archive.keep({"files": Records(steps=kept)}, 10.0)
    for table, read in zip(kept, archive.read(0, 10).steps, strict=True):
        pd.testing.assert_frame_equal(read.rows, table.rows)
    archive.close()
