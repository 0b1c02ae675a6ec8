"""Two jobs run a week apart on a live cluster, and are compared from the graph alone."""

import json

import numpy as np
import pandas as pd

from graphsvc.cli.main import main
from graphsvc.graph.clusters import begin_live
from graphsvc.model.records import WHOLE_JOB, RankRecord, Records, StepTable
from graphsvc.series.window import Window
from graphsvc.service.flow import Flow
from support.hardware_files import AT_1400
from support.topology import job, rails


def run_job(flow, name, hosts, start, step_s, driver, transport):
    site, steps = rails(("a", "b", "c")), np.arange(1, 200)
    for gpu in site.gpus:
        gpu.facts = {"driver": driver, "model": "H100"}
    flow.feed("site", site)
    flow.tick(start - 60)
    rows = {"step": steps, "rank": WHOLE_JOB, "time": start + steps * step_s}
    table = StepTable(name, pd.DataFrame(rows | {"step_time_s": step_s, "batch_size": 512.0}))
    ranks = [RankRecord(name, n, hosts[n // 2], n % 2, transport=transport) for n in range(4)]
    end = start + 200 * step_s
    flow.feed("jobs", Records(jobs=[job(name, hosts, start=start)], ranks=ranks, steps=[table]))
    flow.tick(end)
    flow.feed("jobs", Records(jobs=[job(name, hosts, "completed", start, end=end)], ranks=ranks))
    flow.tick(end + 30)


def test_it_was_faster_last_week(database, cluster, cli_env, capsys):
    begin_live(database, cluster)
    flow = Flow(database, cluster, Window(30, 1800))
    run_job(flow, "1", ("a", "b"), AT_1400, 2.0, "550.90", "rdma")
    run_job(flow, "2", ("a", "c"), AT_1400 + 7 * 86400, 3.0, "570.86", "tcp")
    assert "1" not in flow.journal.steps

    assert main(["compare", "2", "1", "--cluster", cluster, "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["slower"], report["step_time_s"]) == ("2", [3.0, 2.0])
    assert [each["text"] for each in report["differences"] if each["topic"] != "fault"] == [
        "NCCL's transport: tcp in 2, rdma in 1",
        "driver: 570.86 in 2, 550.90 in 1",
        "hosts of 2 alone: c (1 of 2)",
    ]
    assert {"batch size", "GPU model", "groups of leaves spanned"} <= set(report["same"])
    assert "GPUDirect" in report["unknown"]

    assert main(["compare", "1", "9", "--cluster", cluster]) == 2
    assert "keeps no run of job '9'" in capsys.readouterr().err
