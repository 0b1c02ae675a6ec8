"""Kubernetes pods and nodes as JSON, from `kubectl get -o json` or from the API."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from graphsvc.ingest.jobs.kubernetes_claims import Claims
from graphsvc.ingest.jobs.slurm import job_counts
from graphsvc.ingest.jobs.values import as_dict, as_dicts, as_int, as_text, dig
from graphsvc.ingest.source import Document, Origin, Parsed, Source
from graphsvc.ingest.timestamps import parse_time
from graphsvc.model import names
from graphsvc.model.errors import InputError
from graphsvc.model.records import (
    Allocation,
    Facts,
    HostRecord,
    JobRecord,
    JobStatus,
    Problem,
    Records,
)

# Of each list, the first label or annotation that a pod has is used.
JOB_NAMES = {
    "training.kubeflow.org/job-name": "PyTorchJob",
    "jobset.sigs.k8s.io/jobset-name": "JobSet",
    "volcano.sh/job-name": "Volcano",
    "workloadName": "Run:ai",
    "pod-group-name": "KAI",
    "scheduling.k8s.io/group-name": "PodGroup",
    "ray.io/cluster": "KubeRay",
    "leaderworkerset.sigs.k8s.io/name": "LeaderWorkerSet",
    "batch.kubernetes.io/job-name": "Job",
    "job-name": "Job",
}
_ROLES = (
    "training.kubeflow.org/replica-type",
    "jobset.sigs.k8s.io/replicatedjob-name",
    "volcano.sh/task-spec",
    "ray.io/node-type",
)
_INDEXES = (
    "training.kubeflow.org/replica-index",
    "batch.kubernetes.io/job-completion-index",
    "volcano.sh/task-index",
    "leaderworkerset.sigs.k8s.io/worker-index",
    "apps.kubernetes.io/pod-index",
)
_FIRST_ROLES = ("master", "leader", "launcher", "chief", "driver", "head")
GROUP_INDEX = "leaderworkerset.sigs.k8s.io/group-index"  # each group of a set is a job
# Kubeflow Trainer runs these first, in the job's own JobSet.
_INITIALISERS = ("dataset-initializer", "model-initializer")
_RACKS = ("topology.kubernetes.io/rack", "topology.nvidia.com/rack", "rack")
_GPU_RESOURCE = re.compile(r"(?:nvidia|amd)\.com/(?:gpu.*|mig-.*)")
_KIND = re.compile(r'"kind"\s*:\s*"(?:Pod|Node|ResourceClaim)(?:List)?"')
_ITEMS = re.compile(r'"items"\s*:\s*\[\s*(?:\]|\{\s*"(?:metadata|apiVersion)")')


@dataclass(slots=True)
class _Pod:
    name: str
    job: str
    workload: str  # "" for a pod on its own
    host: str
    seat: tuple[bool, str, int, int, str]  # sorts as ranks are laid out
    gpus: int | None  # None for a share of one, or for a claim that was not listed
    phase: str
    start: float | None
    end: float | None
    restarts: int
    aliases: tuple[str, ...]


def _recognise(document: Document) -> bool:
    head = document.head
    is_json = re.search(r'^\s*\{\s*"', head[:2000], re.M) and '"apiVersion"' in head
    return bool(is_json and (_KIND.search(head) or _ITEMS.search(head)))


def _parse(document: Document) -> Parsed:
    origin, data, records = document.origin, as_dict(document.json()), Records()
    listed = as_text(data.get("kind")).removesuffix("List")
    items = as_dicts(data.get("items", [data]))
    kinds = [as_text(item.get("kind")) or listed for item in items]
    if items and not {"Pod", "Node"} & set(kinds):
        raise InputError(
            "holds no pods or nodes; run kubectl get pods,nodes -A -o json", origin.file
        )
    if dig(data, "metadata", "continue"):
        records.problems.append(Problem(origin.file, "is only one page of a longer list"))
    by_job: dict[str, list[_Pod]] = defaultdict(list)
    claims = Claims(
        item for kind, item in zip(kinds, items, strict=True) if kind == "ResourceClaim"
    )
    for kind, item in zip(kinds, items, strict=True):
        if not as_text(dig(item, "metadata", "name")):
            records.problems.append(Problem(origin.file, "an item has no name"))
        elif kind == "Node":
            records.hosts.append(_node(item))
        elif kind == "Pod":
            pod = _pod(item, origin, claims)
            by_job[pod.job].append(pod)
    for job, pods in by_job.items():
        if any(pod.gpus != 0 for pod in pods) or pods[0].workload in ("PyTorchJob", "JobSet"):
            pods = _latest(pods)
            records.jobs.append(_job(job, pods))
            records.hosts += [HostRecord(pod.host, aliases=pod.aliases) for pod in pods if pod.host]
    records.problems += claims.problems(origin.file)
    counts = job_counts(records.jobs) | {"hosts": len({each.host for each in records.hosts})}
    counts["gpus"] = sum(each.gpu_count or 0 for job in records.jobs for each in job.allocations)
    is_nodes = "Pod" not in (*kinds, listed) and "Node" in (*kinds, listed)
    return Parsed("kubernetes-nodes" if is_nodes else "kubernetes-pods", records, counts)


def _first(tags: dict[str, Any], keys: tuple[str, ...]) -> str:
    return next((text for key in keys if (text := as_text(tags.get(key)))), "")


def _gpus(resources: object) -> int:
    counts = (n for key, n in as_dict(resources).items() if _GPU_RESOURCE.fullmatch(key))
    return sum(as_int(count) or 0 for count in counts)


def workload_of(tags: dict[str, Any], keys: Iterable[str]) -> tuple[str, str]:
    """The first of these labels that a pod has, and the name that it gives the pod's job."""
    key = next((key for key in keys if as_text(tags.get(key))), "")
    group = as_text(tags.get(GROUP_INDEX)) if key.startswith("leaderworkerset") else ""
    return key, "-".join(filter(None, (as_text(tags.get(key)), group)))


def _pod(item: dict[str, Any], origin: Origin, claims: Claims) -> _Pod:
    metadata, spec, status = (as_dict(item.get(key)) for key in ("metadata", "spec", "status"))
    tags = as_dict(metadata.get("annotations")) | as_dict(metadata.get("labels"))
    name, phase = as_text(metadata["name"]), as_text(status.get("phase"))
    key, workload = workload_of(tags, (*origin.job_labels, *JOB_NAMES))
    role, index = _first(tags, _ROLES).lower(), as_int(_first(tags, _INDEXES))
    if index is None and (found := re.search(r"-([0-9]{1,7})$", name)):
        index = int(found[1])
    replica = as_int(tags.get("jobset.sigs.k8s.io/job-index")) or 0
    resources = [as_dict(each.get("resources")) for each in as_dicts(spec.get("containers"))]
    gpus = sum(_gpus(each.get("limits")) or _gpus(each.get("requests")) for each in resources)
    is_share = bool(tags.keys() & {"gpu-fraction", "gpu-memory"})
    containers = as_dicts(status.get("containerStatuses"))
    ends = (as_text(dig(each, "state", "terminated", "finishedAt")) for each in containers)
    restarts = [each.get("restartCount") for each in containers]
    restarts.append(tags.get("jobset.sigs.k8s.io/restart-attempt"))
    address = status.get("podIP") if phase == "Running" else ""  # addresses are soon reused
    return _Pod(
        name=name,
        job=f"{as_text(metadata.get('namespace')) or 'default'}/{workload or name}",
        workload=JOB_NAMES.get(key, key),
        host=names.short_host(as_text(spec.get("nodeName"))),
        seat=(role not in _FIRST_ROLES, role, replica, index or 0, name if index is None else ""),
        gpus=gpus or (None if is_share else claims.gpus_of(item)),
        phase=phase,
        start=parse_time(as_text(status.get("startTime")), origin),
        end=max((parse_time(text, origin) or 0 for text in ends), default=0) or None,
        restarts=max(as_int(each) or 0 for each in restarts),
        aliases=tuple(
            dict.fromkeys(filter(None, map(as_text, (name, spec.get("hostname"), address))))
        ),
    )


def _latest(pods: list[_Pod]) -> list[_Pod]:
    """In rank order, less the failed pods whose places others have taken."""
    alive = {pod.seat for pod in pods if pod.phase != "Failed"}
    failed = {pod.seat: pod for pod in sorted(pods, key=lambda pod: pod.start or 0)}
    kept = [pod for pod in pods if pod.phase != "Failed"]
    kept += [pod for seat, pod in failed.items() if seat not in alive]
    return sorted(kept, key=lambda pod: (pod.seat, pod.name))


def _status(phases: set[str]) -> JobStatus:
    if phases & {"Running", "Unknown"}:
        return "running"
    if "Failed" in phases:
        return "failed"
    return "completed" if phases == {"Succeeded"} else "pending"


def _job(job: str, pods: list[_Pod]) -> JobRecord:
    pods = [pod for pod in pods if pod.seat[1] not in _INITIALISERS] or [
        replace(pod, phase="Failed" if pod.phase == "Failed" else "Pending", host="")
        for pod in pods
    ]
    status = _status({pod.phase for pod in pods})
    placed = [pod for pod in pods if pod.host]
    working = [pod for pod in placed if pod.gpus != 0] or placed  # a launcher holds no rank
    gpus: Counter[str] = Counter()
    for pod in working:
        gpus[pod.host] += pod.gpus or 0
    shared = {pod.host for pod in working if pod.gpus is None}
    facts: Facts = {
        "title": job.partition("/")[2],
        "workload": pods[0].workload or "Pod",
        "pods": ",".join(f"{pod.name}={pod.host}" for pod in placed),
    }
    if failed := [pod.name for pod in pods if pod.phase == "Failed"]:
        facts["failed_pods"] = ",".join(failed)
    start = min((pod.start for pod in pods if pod.start), default=None)
    end = max((pod.end for pod in pods if pod.end), default=None)
    return JobRecord(
        job,
        status,
        None if status == "pending" else start,
        None if status in ("pending", "running") else end,
        tuple(Allocation(host, None, None if host in shared else n) for host, n in gpus.items()),
        "kubernetes",
        max(pod.restarts for pod in pods),
        facts,
    )


def _node(item: dict[str, Any]) -> HostRecord:
    name, labels = as_text(item["metadata"]["name"]), as_dict(dig(item, "metadata", "labels"))
    host = names.short_host(name)
    addresses = [each.get("address") for each in as_dicts(dig(item, "status", "addresses"))]
    aliases = (names.short_host(as_text(each)) for each in addresses)
    facts: Facts = {"kubernetes_node": name, "cordoned": dig(item, "spec", "unschedulable") is True}
    if gpus := _gpus(dig(item, "status", "capacity")):
        facts["gpu_count"] = gpus
    for condition in as_dicts(dig(item, "status", "conditions")):
        if condition.get("type") == "Ready":
            facts["ready"] = condition.get("status") == "True"
    return HostRecord(
        host,
        rack=_first(labels, _RACKS),
        nvlink_domain=as_text(labels.get("nvidia.com/gpu.clique")),
        aliases=tuple(each for each in dict.fromkeys(aliases) if each not in ("", host)),
        facts=facts,
    )


SOURCE = Source("kubernetes-pods", _recognise, _parse)
