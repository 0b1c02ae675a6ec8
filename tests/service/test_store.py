"""What is learnt from a store's labels, and what is said of a store that cannot be used."""

import json
import re
import socket

import pytest

from graphsvc.cli.main import main
from graphsvc.graph.join.attempts import merge_attempts
from graphsvc.graph.join.hardware import Hardware
from graphsvc.ingest.collect.settings import PrometheusSource
from graphsvc.ingest.collect.store.api import QueryApi, Row, any_of
from graphsvc.ingest.collect.store.directory import Directory, Period
from graphsvc.ingest.collect.store.scope import Scope
from graphsvc.ingest.collect.store.tenancy import Tenancy
from graphsvc.ingest.metrics.table import Table
from graphsvc.model.records import Allocation, CableEnd, CableRecord, JobRecord
from support.http_server import http_server
from support.prometheus import scrape

NOW = 1_790_000_100
TEMPERATURE = "DCGM_FI_DEV_GPU_TEMP"


def api_at(url, **settings):
    return QueryApi(PrometheusSource(name="it", kind="prometheus", url=url, **settings))


@pytest.fixture(scope="module")
def directory():
    """Of a store that has nothing to add to the labels."""
    with http_server() as server:
        yield Directory(api_at(server.url))


def vector(*label_sets):
    return 200, {"data": {"result": [{"metric": each, "value": [NOW, "1"]} for each in label_sets]}}


def names_or(answer):
    return lambda request: (200, {"data": [TEMPERATURE]}) if "values" in request.path else answer


EMPTY = {"status": "success", "data": {"resultType": "matrix", "result": []}}


@pytest.mark.parametrize(
    ("answer", "token", "line"),
    [
        (lambda _: (401, b""), "", "needs a token: set PROMETHEUS_TOKEN"),
        (lambda _: (403, b""), "secret", "refuses the token"),
        (lambda _: (503, b""), "", "answered 503 Service Unavailable"),
        (lambda _: (200, b"<html>Grafana</html>"), "", "does not answer as the query API"),
        (lambda _: (200, {"data": ["up", "node_load1"]}), "", "holds no GPU metric"),
        (names_or((200, EMPTY | {"warnings": ["store b\nis away"]})), "", "part: store b is away"),
        (names_or((200, EMPTY | {"isPartial": True})), "", "in part: some of its storage nodes"),
        (names_or((200, json.dumps(EMPTY).encode()[:-4])), "", "in part: its answer breaks off"),
    ],
)
def test_a_store_that_cannot_be_used_is_one_line(
    cli_env, capsys, monkeypatch, tmp_path, answer, token, line
):
    monkeypatch.setenv("PROMETHEUS_TOKEN", token)
    with http_server(answer) as server:
        for words in (["diagnose"], ["doctor"], ["init", str(tmp_path / "graphsvc.toml")]):
            assert main([*words, "--prometheus", server.url]) == 2
            out, error = capsys.readouterr()
            assert not out and re.fullmatch(f"graphsvc: {server.url} .*{line}.*\n", error)
            assert "secret" not in error
    assert not list(tmp_path.iterdir())


def test_a_store_that_is_down_is_one_line(capsys):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{reserved.getsockname()[1]}"
        assert main(["init", "-", "--prometheus", url]) == 2
    assert capsys.readouterr().err.startswith(f"graphsvc: {url} cannot be reached")


def test_a_site_may_allow_partial_answers_and_a_remark_on_the_query_is_none():
    remark = EMPTY | {"warnings": ["PromQL warning: a mix of histograms and floats"]}
    with http_server(lambda _: (200, remark)) as server:
        api = api_at(server.url, allow_partial=True)
        assert (api.at("up", NOW), api.gap) == ([], "")
        server.answer = lambda _: (200, EMPTY | {"warnings": ["store b is away"]})
        assert (api.at("up", NOW), api.gap) == ([], "answered only in part: store b is away")


def test_names_stay_text_in_a_matcher_and_a_long_list_is_split():
    assert list(any_of("pod", ['a.b"}|.*'])) == [r'pod=~"a\\.b\"\\}\\|\\.\\*"']
    matchers = list(any_of("instance", (f"n{host:04}:9400" for host in range(1000))))
    assert max(map(len, matchers)) < 2600
    assert sum(each.count(":9400") for each in matchers) == 1000


@pytest.mark.parametrize(
    ("labels", "job"),
    [
        ({"hpc_job": "4096"}, "4096"),
        ({"pod": "llama-worker-3", "namespace": "team"}, "team/llama"),
        ({"pod": "nvidia-dcgm-exporter-x7k2p", "namespace": "gpu-operator"}, ""),
        ({"pod": "dcgm-x7k2p", "exported_pod": "t5-2-qz8wv", "exported_namespace": "a"}, "a/t5"),
        ({"pod_name": "run-node-0-1-qz8wv", "pod_namespace": "a"}, "a/run"),
        ({"pod": "chat-7d9f8b6c5-qz8wv", "namespace": "a"}, "a/chat-7d9f8b6c5-qz8wv"),
    ],
)
def test_without_kube_state_metrics_a_pods_name_tells_its_job(directory, labels, job):
    assert directory.job(labels) == job


def test_kube_state_metrics_tells_a_pods_workload_and_an_exporters_node():
    def pod(name, kind, creator, **more):
        return {"namespace": "a", "pod": name, "created_by_kind": kind} | (
            {"created_by_name": creator} | more
        )

    stored = {
        "kube_pod_info": [
            pod("set-w-0-0-qz8wv", "Job", "set-w-0"),
            pod("web-1", "ReplicaSet", "web"),
            pod("ray-x-qz8wv", "Thing", "thing"),
            pod("finished", "Job", "old", pod_ip="10.244.1.5", node="n9"),
            pod("dcgm-exporter-x7k2p", "DaemonSet", "dcgm", pod_ip="10.244.1.5", node="n1.site"),
        ],
        "kube_job_owner": [
            {"namespace": "a", "job_name": "set-w-0", "owner_kind": "JobSet", "owner_name": "set"}
        ],
        "kube_pod_labels": [{"namespace": "a", "pod": "ray-x-qz8wv", "label_ray_io_cluster": "r"}],
    }
    gpus = [
        {"instance": "10.244.1.5:9400", "namespace": "a", "pod": each["pod"]}
        for each in stored["kube_pod_info"][:3]
    ]

    def answer(request):
        name, label, pattern = re.search(r'"(\w+)",(\w+)=~(".*?")', request.query["query"]).groups()
        matches = re.compile(json.loads(pattern)).fullmatch
        return vector(*(each for each in stored[name] if matches(each.get(label, ""))))

    with http_server(answer) as server:
        directory = Directory(api_at(server.url))
        directory.learn(gpus, stored, Period(NOW - 60, NOW))
    assert [directory.job(each) for each in gpus] == ["a/set", "a/web-1", "a/r"]
    assert directory.host("10.244.1.5") == directory.host("web-1") == "n1"


def jobs_of(directory, *hosts, at_once):
    """Each host is a text with a letter a minute: its job, `.` for none, or a space for silence."""
    tenancy, length = Tenancy(directory, 60, 60), len(hosts[0])
    for slots in [range(length)] if at_once else [[slot] for slot in range(length)]:
        tenancy.add(
            Row({"Hostname": f"n{number}", "gpu": "0", "hpc_job": job.strip(".")}, points)
            for number, host in enumerate(hosts)
            for job in sorted(set(host) - {" "})
            if (points := [(60 * slot, "50") for slot in slots if host[slot] == job])
        )
        jobs = tenancy.jobs(0, 60 * slots[-1])
    minute = {None: None} | {60 * slot: slot for slot in range(length)}
    return sorted(
        (job.job, job.status, minute[job.start], minute[job.end], [a.host for a in job.allocations])
        for job in jobs
    )


@pytest.mark.parametrize("at_once", [True, False])
@pytest.mark.parametrize(
    ("hosts", "jobs"),
    [
        (["aaa.bb"], [("a", "ended", None, 3, ["n0"]), ("b", "running", 4, None, ["n0"])]),
        (["aaaaaa", "aa    "], [("a", "running", None, None, ["n0", "n1"])]),
        (["aa          aa"], [("a", "running", None, None, ["n0"])]),
        (["aaa   ", "aaa   "], [("a", "running", None, None, ["n0", "n1"])]),
        (["aaaa..", "aaa   "], [("a", "ended", None, 4, ["n0", "n1"])]),
        ([".aaaaa", "...aaa"], [("a", "running", 1, None, ["n0", "n1"])]),
        (
            ["aaaaaaaaaa", "aaaaa     ", ".......aaa"],
            [("a", "requeued", None, 7, ["n0", "n1"]), ("a", "running", 7, None, ["n0", "n2"])],
        ),
    ],
)
def test_labels_tell_when_a_job_held_which_gpus(directory, hosts, jobs, at_once):
    assert jobs_of(directory, *hosts, at_once=at_once) == jobs


def test_a_schedulers_attempt_replaces_one_known_from_labels():
    held = (Allocation("n1"),)
    seen = JobRecord("7", "running", 120, None, held, scheduler="")
    listed = JobRecord("7", "running", 100, None, held)
    stored = merge_attempts("7", [], [seen], "prometheus", 200)
    (attempt,) = merge_attempts("7", stored, [seen, listed], "slurm", 230)
    assert (attempt.start, attempt.number, attempt.scheduler) == (100, 1, "slurm")


def test_only_leaves_with_none_of_the_jobs_hosts_are_left_out(directory):
    scope = Scope(directory, {"n1"})
    scope.add_cables(
        CableRecord(CableEnd("switch", leaf, "1"), CableEnd("nic", host, "eth0"), "ethernet")
        for leaf, host in (("leaf1", "n1"), ("leaf2", "n2"))
    )
    ((metric, _),) = Table().rows_for("ifInErrors")
    rows = [Row({"instance": name}, [(NOW, "32")]) for name in ("leaf1", "leaf2", "spine1")]
    assert scope.matchers(metric, rows) == (['instance=~"leaf1|spine1"'], 64)


@pytest.mark.parametrize(
    "others",
    [
        'Hostname="nvidia-dcgm-exporter-x7k2p",instance="10.244.1.5:9400",gpu="{gpu}"',
        'instance="10.244.1.5:9400",gpu="{gpu}"',
        'instance="n1-mgmt:9400",gpu="{gpu}"',
        'Hostname="n1",gpu="1{gpu}"',
    ],
)
@pytest.mark.parametrize("order", [1, -1])
def test_one_uuid_is_one_gpu_whatever_labels_come_with_it(others, order):
    hardware = Hardware()
    files = [
        scrape(
            "".join(
                f'{TEMPERATURE}{{{labels.format(gpu=gpu)},UUID="GPU-{gpu}"}} 50\n' for gpu in (0, 1)
            )
        ).records
        for labels in ('Hostname="n1",gpu="{gpu}"', others)[::order]
    ]
    hardware.add_hosts([host for records in files for host in records.hosts])
    hardware.add_gpus(gpu for records in files for gpu in records.gpus)
    assert {name: len(host.gpus) for name, host in hardware.hosts.items()} == {"n1": 2}
