"""Codes and states that sound worse, or milder, than they are."""

import json

import pytest

from graphsvc.faults.xids import SXIDS, XIDS
from graphsvc.service.snapshot import diagnose_paths
from support.hardware_files import AT_1400


def test_codes_follow_the_vendors_catalogue():
    assert {XIDS[code].severity for code in (46, 110, 151, 155, 167, 169, 173, 175)} == {"fatal"}
    assert {XIDS[code].severity for code in (93, 162, 165)} | {SXIDS[22013].severity} == {"echo"}
    assert (XIDS[25].severity, XIDS[157].severity) == ("application", "warning")


@pytest.mark.parametrize(("state", "judged"), [("RUNNING", "hung"), ("SUSPENDED", "unknown")])
def test_a_still_job_beside_a_non_fatal_nvlink_error(database, cluster, tmp_path, state, judged):
    job = {"job_id": 7, "job_state": [state], "nodes": "n1", "start_time": int(AT_1400 - 3600)}
    job["gres_detail"] = ["gpu:1(IDX:0)"]
    steps = "".join(f"{AT_1400 - 200 + 2 * n},{n},0,2\n" for n in range(100))
    samples = "".join(
        f'DCGM_FI_DEV_GPU_UTIL{{gpu="0",Hostname="n1",pci_bus_id="0000:1b:00.0"}} '
        f"{100 * (n < 0)} {(AT_1400 + 30 * n) * 1000:.0f}\n"
        for n in range(-10, 40)
    )
    files = {
        "squeue.json": json.dumps({"jobs": [job]}),
        "steps.csv": f"time,step,rank,step_time_s\n{steps}",
        "gpus.prom": samples,
        "dmesg-n1.txt": "[Mon Sep 21 13:59:58 2026] NVRM: Xid (PCI:0000:1b:00): 145, "
        "RLW_SRC_TRACK Nonfatal XC0 i0 Link 04 (0x04380002 0x00000004)\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    report = diagnose_paths([tmp_path], database, cluster=cluster).report
    assert [each.state for each in report.jobs] == [judged]
    assert "nvlink" not in [each.kind for each in report.incidents]
    assert [(each.root, each.kind) for each in report.warnings] == [("gpu/n1/0", "nvlink")]
