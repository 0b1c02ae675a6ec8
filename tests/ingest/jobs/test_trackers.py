"""Step times from TensorBoard, Weights & Biases and Prometheus."""

import math
import sys

import pandas as pd
import pytest
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.plugins.scalar.summary_v2 import scalar_pb
from tensorboard.summary.writer.record_writer import RecordWriter

from graphsvc.ingest.collect.collector import Site
from graphsvc.ingest.collect.kinds import collector_for
from graphsvc.model.errors import InputError
from graphsvc.service.config import Config
from support.hardware_files import AT_1400, parse_bytes
from support.http_server import http_server

HISTORY = pd.DataFrame(
    {
        "_step": [0, 1, 2],
        "_timestamp": [AT_1400, AT_1400 + 20, AT_1400 + 50],
        "train/global_step": [10, 20, 30],
        "train/loss": [2.5, 2.25, 2.0],
        "note": ["a", "b", "c"],
    }
)


def events(tmp_path, *scalars):
    """As PyTorch writes a number, and as TensorFlow 2 does."""
    with (tmp_path / "events").open("wb") as file:
        writer = RecordWriter(file)
        writer.write(Event(wall_time=AT_1400, file_version="brain.Event:2").SerializeToString())
        for step, tag, value in scalars:
            summary = (
                scalar_pb(tag, value)
                if step % 2
                else {"value": [{"tag": tag, "simple_value": value}]}
            )
            writer.write(
                Event(wall_time=AT_1400 + step, step=step, summary=summary).SerializeToString()
            )
    return (tmp_path / "events").read_bytes()


def rows(data):
    return parse_bytes(data, job="7").records.steps[0].rows.to_dict("list")


def test_megatrons_event_file(tmp_path):
    data = events(
        tmp_path,
        *((1, "lm loss", 2.5), (512, "lm loss vs samples", 2.5), (1, "iteration-time", 0.75)),
        *((2, "lm loss", math.nan), (2, "iteration-time", 1.5), (3, "lm loss", 2.0)),
    )
    read = rows(data[:-5])  # the job was killed as it wrote
    assert (read["step"], read["time"]) == ([1, 2], [AT_1400 + 1, AT_1400 + 2])
    assert (read["step_time_s"], read["loss"]) == ([0.75, 1.5], [2.5, math.inf])


def test_an_event_file_that_cannot_be_used_says_why(tmp_path, monkeypatch):
    data = events(tmp_path, (1, "reward", 1.0))
    with pytest.raises(InputError, match="its scalars are: 'reward'"):
        parse_bytes(data)
    monkeypatch.setitem(sys.modules, "tensorboard.util.tensor_util", None)
    with pytest.raises(InputError, match=r"graphsvc\[tensorboard\]"):
        parse_bytes(data)


@pytest.mark.parametrize(
    "data",
    [HISTORY.to_csv(), HISTORY.to_json(orient="records", lines=True), HISTORY.to_parquet()],
    ids=["csv", "jsonl", "parquet"],
)
def test_a_history_without_step_times_has_its_clock(data):
    read = rows(data)
    assert (read["step"], read["loss"]) == ([10, 20, 30], [2.5, 2.25, 2.0])
    assert read["step_time_s"][1:] == [2, 3]


def test_a_charts_export_and_what_cannot_be_read():
    columns = ",".join(f'"run - iteration-time{end}"' for end in ("", "__MIN", "__MAX"))
    assert rows(f'"Step",{columns}\n"10","1.5","1.5","1.5"\n')["step_time_s"] == [1.5]
    with pytest.raises(InputError, match="several runs"):
        parse_bytes(f'"Step",{columns},"other - loss"\n1,1,1,1,1\n')
    with pytest.raises(InputError, match="how to export them"):
        parse_bytes(b":W&B\xe1\xbe\x00")


def test_a_gauge_that_repeats_its_step_gives_no_new_record():
    def answer(request):
        if request.path.endswith("/values"):
            return 200, {"data": ["DCGM_FI_DEV_SM_CLOCK"]}
        query, (start, end) = request.query["query"], (request.query[k] for k in ("start", "end"))
        name = query.partition('__name__="')[2].partition('"')[0]
        labels = {"__name__": name, "Hostname": "n1", "gpu": "0", "slurm_job_id": "7"}
        values = [
            [time, str((min(time, AT_1400) - AT_1400) // 2 + 500 if name == "step" else 2)]
            for time in range(int(float(start)), int(float(end)) + 1, 30)
        ]
        series = {"metric": labels, "values": values}
        return 200, {"status": "success", "data": {"resultType": "matrix", "result": [series]}}

    with http_server(answer) as server:
        source = {"name": "p", "kind": "prometheus", "url": server.url}
        source |= {"step_metric": "step", "step_time_metric": "took"}
        store = collector_for(Config(sources=[source]).sources[0], Site(window_s=300))
        (table,) = store.collect(AT_1400 + 255).steps
        assert store.collect(AT_1400 + 315).steps == []
    assert table.job == "7"
    assert table.rows[["step", "time", "step_time_s"]].to_numpy().tolist() == [
        [470, AT_1400 - 60, 2],
        [485, AT_1400 - 30, 2],
        [500, AT_1400, 2],
    ]
