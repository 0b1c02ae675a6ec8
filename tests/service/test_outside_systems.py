"""What Slurm, Kubernetes, stores and language models expect of a client."""

import ssl

import pytest

from graphsvc.actions.effects import Deadline, EffectError
from graphsvc.actions.kubernetes import Kubernetes
from graphsvc.actions.model import Action
from graphsvc.actions.settings import KubernetesSettings, SlurmSettings
from graphsvc.actions.slurm import Slurm
from graphsvc.assistant.llm.chat import Message
from graphsvc.ingest.collect.collector import Site
from graphsvc.ingest.collect.http import Http
from graphsvc.ingest.collect.kinds import collector_for
from graphsvc.ingest.collect.settings import Tls
from graphsvc.model.errors import ConfigError, SourceError
from graphsvc.service.config import Config
from support.http_server import http_server


def source(**settings):
    return Config(sources=[{"name": "it", **settings}]).sources[0]


def test_squeue_is_asked_for_ended_jobs_and_hidden_partitions():
    assert {"--all", "--states=all"} <= set(source(kind="slurm").command)


def test_a_heterogeneous_job_moves_off_a_later_components_node(tmp_path):
    (tmp_path / "nodes").write_text("NodeName=n1 \n   State=MIXED\n")
    (tmp_path / "job").write_text(
        "".join(
            f"JobId=10{n} HetJobId=100 HetJobOffset={n} JobName=t\n   JobState=RUNNING Requeue=1\n"
            f"   ReqNodeList=(null) ExcNodeList=(null)\n   NodeList=n{n}\n   Command=t.sh\n"
            for n in range(2)
        )
    )
    script = tmp_path / "scontrol"
    script.write_text(f'cd {tmp_path}; [ "$2" = show ] && cat "$3" || echo "$@" >> told')
    slurm = Slurm(SlurmSettings(scontrol=["sh", str(script)]), Deadline(30))
    slurm.apply(Action(1, "gpu/n1/0", "gpu_failure", "requeue", "", hosts=["n1"], job="100"))
    assert (tmp_path / "told").read_text() == "requeue 100\nupdate jobid=100 excnodelist=n1\n"


def test_a_pod_that_no_controller_would_bring_back_is_not_evicted():
    bare = {"metadata": {"uid": "1"}, "spec": {"nodeName": "n1"}}
    action = Action(1, "gpu/n1/0", "gpu_failure", "evict", "", hosts=["n1"], job="ml/p", pods=["p"])
    with (
        http_server(lambda _: (200, bare)) as server,
        pytest.raises(EffectError, match="controller"),
    ):
        Kubernetes(KubernetesSettings(url=server.url), Deadline(30)).apply(action)
    assert [request.path for request in server.requests] == ["/api/v1/namespaces/ml/pods/p"]


def test_parameters_go_with_every_request():
    with http_server() as server:
        url = f"{server.url}/?partial_response=false"
        store = source(kind="prometheus", url=url, parameters={"dedup": "true"})
        Http(store, 30).get(f"{store.url}api", {"query": "up"})
    (request,) = server.requests
    assert request.path == "/api"
    assert request.query == {"partial_response": "false", "dedup": "true", "query": "up"}


def test_a_clusters_own_authority_is_not_held_to_the_strict_rules(tmp_path, monkeypatch):
    strict = ssl.create_default_context()
    strict.verify_flags |= ssl.VERIFY_X509_STRICT
    monkeypatch.setattr(ssl, "create_default_context", lambda cafile: strict)
    assert not Tls(ca_file=tmp_path / "ca").tls_context().verify_flags & ssl.VERIFY_X509_STRICT
    with pytest.raises(ConfigError, match=r"client\.pem"):
        Tls(cert_file=tmp_path / "client.pem").tls_context()


def test_a_models_reasoning_and_signatures_go_back_to_it():
    call = {"id": "1", "type": "function", "function": {"name": "f"}, "extra_content": {"a": "b"}}
    reply = {"role": "assistant", "reasoning_content": "hm", "tool_calls": [call]}
    assert Message.model_validate(reply).model_dump(exclude_none=True) == reply


def test_a_metric_that_the_store_refuses_costs_only_itself_if_that_is_allowed():
    clock, heat = "DCGM_FI_DEV_SM_CLOCK", "DCGM_FI_DEV_GPU_TEMP"

    def answer(request):
        if request.path.endswith("/values"):
            return 200, {"data": [clock, heat]}
        if heat in request.query["query"]:
            return 400, {"error": "too many series"}
        labels = {"__name__": clock, "Hostname": "n1", "gpu": "0"}
        result = [{"metric": labels, "values": [[float(request.query["end"]), "1980"]]}]
        return 200, {"data": {"resultType": "matrix", "result": result}}

    with http_server(answer) as server:
        strict, lenient = (
            collector_for(source(kind="prometheus", url=server.url, allow_partial=allowed), Site())
            for allowed in (False, True)
        )
        with pytest.raises(SourceError, match="too many series"):
            strict.collect(1_790_000_015)
        records = lenient.collect(1_790_000_015)
    assert {batch.signal for batch in records.series} == {"clock"}
    assert heat in records.problems[0].cause
