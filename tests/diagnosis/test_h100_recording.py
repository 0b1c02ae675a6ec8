"""One real H100, recorded at 5 Hz through training, a second tenant and a slow loader."""

import json

import pandas as pd
import pytest

from graphsvc.service.snapshot import diagnose_paths
from support import FIXTURES

METRICS = {
    "DCGM_FI_DEV_SM_CLOCK": "sm_clock_mhz",
    "DCGM_FI_DEV_GPU_TEMP": "temperature_c",
    "DCGM_FI_DEV_POWER_USAGE": "power_w",
    "DCGM_FI_DEV_GPU_UTIL": "gpu_util",
    "DCGM_FI_DEV_FB_USED": "mem_used_mib",
    "DCGM_FI_DEV_CLOCKS_EVENT_REASONS": "clock_event_reasons",
}
TRAINING, TENANT, TRAINING_AGAIN, LOADER, RECOVERED = 2, 4, 6, 7, 8


def recording(name):
    rows = pd.read_csv(FIXTURES / "h100" / name)
    return rows.assign(stretch=(rows["phase"] != rows["phase"].shift()).cumsum())


def write_until(folder, stretch):
    samples, steps = recording("nvml-series.csv"), recording("steps.csv")
    end = samples.loc[samples["stretch"] == stretch, "time"].max() - 0.5
    samples, steps = samples[samples["time"] <= end].iloc[::5], steps[steps["time"] <= end]
    series = [
        {
            "metric": {"__name__": metric, "Hostname": "n1", "gpu": "0"},
            "values": list(zip(samples["time"].round(), map(str, samples[column]), strict=True)),
        }
        for metric, column in METRICS.items()
    ]
    answer = {"status": "success", "data": {"resultType": "matrix", "result": series}}
    (folder / "gpu.json").write_text(json.dumps(answer))
    steps = steps.assign(step=range(1, len(steps) + 1), rank=0, host="n1", gpu=0, job="1")
    steps.drop(columns=["phase", "stretch"]).to_csv(folder / "steps.csv", index=False)


@pytest.mark.parametrize(
    ("stretch", "state", "verdicts"),
    [
        (TRAINING, "healthy", []),
        (TENANT, "slow", [("gpu_contention", "workload")]),
        (TRAINING_AGAIN, "healthy", []),
        (LOADER, "slow", [("input_stall", "workload")]),
        (RECOVERED, "healthy", []),
    ],
)
def test_the_verdict_at_the_end_of_each_phase(
    database, cluster, tmp_path, stretch, state, verdicts
):
    write_until(tmp_path, stretch)

    report = diagnose_paths([tmp_path], database, cluster=cluster).report

    assert [(each.kind, each.blame) for each in report.incidents] == verdicts
    assert [job.state for job in report.jobs] == [state]
