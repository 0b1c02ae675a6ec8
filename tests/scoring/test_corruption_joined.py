"""Wrong numbers, from files to the incident: joined with what else is known of the GPU."""

import json

import numpy as np
import pandas as pd

from graphsvc.graph.clusters import begin_live
from graphsvc.ingest.collect.files import read_paths
from graphsvc.model.signals import SIGNALS
from graphsvc.series.window import Window
from graphsvc.service.flow import Flow
from graphsvc.service.snapshot import diagnose_paths

START = 1_790_000_010
GPU = "gpu/n1/2"


def write_steps(folder, bad_steps, job="7", start=START):
    step = np.repeat(np.arange(1, 301), 4)
    noise = np.exp(np.random.default_rng(0).normal(0, 0.03, (2, len(step))))
    table = pd.DataFrame({"step": step, "rank": np.tile(range(4), 300), "time": start + 6 * step})
    table = table.assign(
        job=job, host="n1", gpu=table["rank"], loss=2 * noise[0], grad_norm=noise[1]
    )
    table.loc[(table["rank"] == 2) & table["step"].isin(bad_steps), "grad_norm"] = np.inf
    folder.mkdir(exist_ok=True)
    table.to_csv(folder / "steps.csv", index=False)
    return folder


def write_metric(folder, name, of_the_gpu, of_the_others):
    times = START + np.arange(0, 1801, 30)
    result = [
        {
            "metric": {"__name__": name, "Hostname": "n1", "gpu": str(gpu)},
            "values": [
                [int(t), str(of_the_gpu(t - START) if gpu == 2 else of_the_others)] for t in times
            ],
        }
        for gpu in range(4)
    ]
    answer = {"status": "success", "data": {"resultType": "matrix", "result": result}}
    (folder / f"{name}.json").write_text(json.dumps(answer))


def only_incident(folder, database, cluster):
    (incident,) = diagnose_paths([folder], database, cluster=cluster).report.incidents
    assert (incident.root, incident.kind, incident.ranks) == (GPU, "sdc", [2])
    return incident


def words(incident):
    return " ".join(each.text for each in incident.evidence)


def test_memory_errors_on_the_same_gpu_make_a_doubtful_verdict_surer(database, cluster, tmp_path):
    alone = only_incident(write_steps(tmp_path, [200]), database, cluster)
    write_metric(tmp_path, "DCGM_FI_DEV_UNCORRECTABLE_REMAPPED_ROWS", lambda t: int(t > 1100), 0)
    joined = only_incident(tmp_path, database, cluster)

    assert alone.confidence < 0.7 < joined.confidence
    assert "remapped" in words(joined)
    assert "first bad step is 200" in joined.action


def test_a_periodic_fault_is_lined_up_with_the_gpus_temperature(database, cluster, tmp_path):
    write_steps(tmp_path, range(60, 301, 30))
    write_metric(tmp_path, "DCGM_FI_DEV_GPU_TEMP", lambda t: 62 + 6 * np.cos(t / 90 * np.pi), 62)

    assert "line up with its temperature" in words(only_incident(tmp_path, database, cluster))


def test_a_gpu_keeps_its_record_from_an_earlier_job(database, cluster, tmp_path):
    begin_live(database, cluster)
    flow = Flow(database, cluster, Window(30, 3600, SIGNALS))
    for job, start in (("7", START), ("8", START + 7200)):
        snapshot = read_paths([write_steps(tmp_path / job, [200], job, start)])
        flow.feed("files", snapshot.records)
        incidents = flow.tick(snapshot.now).report.incidents
        flow.drop_source("files")
        flow.tick(snapshot.now + 30)
    (incident,) = [each for each in incidents if "8" in each.jobs]

    assert incident.root == GPU
    assert "before, in job 7" in words(incident)
