"""Which host an address or a pod stands for, and which workload a pod belongs to.

It is read from `node_uname_info` and kube-state-metrics, where the store has them.
"""

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass

from graphsvc.ingest.collect.store.api import QueryApi, any_of, equals, newest
from graphsvc.ingest.jobs.kubernetes import GROUP_INDEX, JOB_NAMES, workload_of
from graphsvc.ingest.metrics.labels import Labels, address_of, first, host_of, job_of, pod_of
from graphsvc.model import names
from graphsvc.model.records import HostRecord

UNAME, POD_INFO = "node_uname_info", "kube_pod_info"
_POD_LABELS, _JOB_OWNER, _POD_PHASE = "kube_pod_labels", "kube_job_owner", "kube_pod_status_phase"
NAMING = (UNAME, POD_INFO, _POD_LABELS, _JOB_OWNER)

_SLOWEST_SCRAPE_S = 300.0
# Every pod of a Job has these labels, so the Job's own owner says more.
_OF_ANY_JOB = ("batch.kubernetes.io/job-name", "job-name")
# The pods of these run side by side, and do not wait for each other.
_NO_WORKLOAD = ("", "<none>", "ReplicaSet", "DaemonSet", "Node")
# What a controller puts after a workload's name: a role and a number, then perhaps five letters.
_POD_SUFFIX = re.compile(
    r"(?:-(?:master|workers?|launcher|leader|chief|node)(?:-\d+)+|-\d{1,4})(?:-[a-z0-9]{5})?$"
)

Pod = tuple[str, str]  # its namespace and its name


@dataclass(frozen=True, slots=True)
class Period:
    start: float
    end: float


def workload_in_name(pod: str) -> str:
    return _POD_SUFFIX.sub("", pod)


class Directory:
    """It remembers the pods of the rows that it was last given, and asks only about new ones.

    With no store to ask, it looks among the `saved` series of the `NAMING` metrics.
    """

    def __init__(
        self, api: QueryApi | None, job_labels: tuple[str, ...] = (), saved: Sequence[Labels] = ()
    ) -> None:
        self._api, self._saved = api, saved
        self._job_labels = [key for key in (*job_labels, *JOB_NAMES) if key not in _OF_ANY_JOB]
        self._stored: Container[str] = ()
        self._period = Period(0, 0)
        self._workloads: dict[Pod, str] = {}
        self._aliases: dict[str, str] = {}
        self._gpu_hosts: set[str] = set()
        self.named_by: set[str] = set()  # the metrics that have named a host

    def learn(self, gpus: Iterable[Labels], stored: Container[str], period: Period) -> None:
        """`gpus` are the labels of GPUs' series, and `stored` the names of the store's metrics."""
        self._stored, self._period = stored, period
        owners: set[tuple[str, str]] = set()
        pods: dict[Pod, str] = {}
        for labels in gpus:
            owners.add((host := host_of(labels), address_of(labels)))
            if not job_of(labels) and (pod := pod_of(labels)):
                pods[pod] = host
        self._learn_hosts(owners)
        self._workloads = {pod: self._workloads[pod] for pod in pods if pod in self._workloads}
        self._learn_workloads(pods.keys() - self._workloads.keys())
        # NCCL's log calls a host by the name of its pod.
        self._add({name: self.host(host) for (_, name), host in pods.items()})

    def host(self, name: str) -> str:
        return self._aliases.get(name, name)

    def job(self, labels: Labels) -> str:
        """The job that holds a GPU, by the id that its scheduler's own listing would give it."""
        if (job := job_of(labels)) or not (pod := pod_of(labels)):
            return job
        return f"{pod[0]}/{self._workloads.get(pod) or workload_in_name(pod[1])}"

    def hosts(self) -> list[HostRecord]:
        aliases = defaultdict(list)
        for alias, host in sorted(self._aliases.items()):
            aliases[host].append(alias)
        return [HostRecord(host, aliases=tuple(each)) for host, each in aliases.items()]

    def has_failed(self, pods: Iterable[Pod], period: Period) -> bool:
        failed = self._about_pods(_POD_PHASE, set(pods), equals("phase", "Failed"), period=period)
        return any(failed)

    def _add(self, aliases: dict[str, str], metric: str = "") -> None:
        for alias, host in aliases.items():
            if alias and host and alias != host and alias not in self._gpu_hosts:
                self._aliases[alias] = host
                self.named_by.update([metric] if metric else ())

    def _learn_hosts(self, owners: set[tuple[str, str]]) -> None:
        self._gpu_hosts = {host for host, _ in owners if not names.stands_in(host)}
        before, self._aliases = self._aliases, {}
        self._add(
            _unambiguous((address, host) for host, address in owners if host in self._gpu_hosts)
        )
        unnamed = {host for host, _ in owners if host and host not in self._gpu_hosts}
        self._add({host: before[host] for host in unnamed if host in before and "." not in host})
        for label in ("pod", "pod_ip"):
            wanted = unnamed - self._aliases.keys()
            if label == "pod_ip":
                wanted |= {address for host, address in owners if address and host in wanted}
            pods = list(self._ask(POD_INFO, label, wanted))
            # An address passes from pod to pod.
            pods = [pod for pod in pods if names.stands_in(_said(pod, "pod"))] or pods
            found = _unambiguous((_said(pod, label), _node(pod)) for pod in pods)
            self._add({alias: found[alias] for alias in wanted & found.keys()}, POD_INFO)
            self._add(_unambiguous((pod.get("host_ip", ""), _node(pod)) for pod in pods), POD_INFO)
        self._learn_machines()
        by_address = ((host, self.host(at)) for host, at in owners if at in self._aliases)
        self._add(_unambiguous(each for each in by_address if each[0] not in self._aliases))

    def _learn_machines(self) -> None:
        """The GPUs' own name for a machine comes before the kernel's."""
        known = self._gpu_hosts | set(self._aliases.values())
        pairs = []
        for labels in self._rows(UNAME):
            target = host_of({key: text for key, text in labels.items() if key != "nodename"})
            kernels = names.short_host(labels.get("nodename", ""))
            if target not in known and target not in self._aliases and not names.stands_in(kernels):
                pairs.append((target, kernels))
        self._add(_unambiguous(pairs), UNAME)

    def _learn_workloads(self, pods: set[Pod]) -> None:
        """As in a listing of pods, a label comes first; then what created the pod."""
        batch_jobs: dict[Pod, str] = {}
        for pod, labels in self._about_pods(POD_INFO, pods):
            kind, creator = labels.get("created_by_kind", ""), labels.get("created_by_name", "")
            self._workloads[pod] = pod[1] if kind in _NO_WORKLOAD else creator
            if kind == "Job":
                batch_jobs[pod] = creator
        owners = {
            (_said(labels, "namespace"), labels.get("job_name")): labels.get("owner_name", "")
            for labels in self._ask(_JOB_OWNER, "job_name", set(batch_jobs.values()))
            if labels.get("owner_kind") not in (*_NO_WORKLOAD, "CronJob")
        }
        for pod, creator in batch_jobs.items():
            self._workloads[pod] = owners.get((pod[0], creator)) or creator
        for pod, labels in self._about_pods(_POD_LABELS, pods):
            tags = {key: labels.get(_exported(key)) for key in (*self._job_labels, GROUP_INDEX)}
            if workload := workload_of(tags, self._job_labels)[1]:
                self._workloads[pod] = workload

    def _about_pods(
        self, metric: str, pods: set[Pod], *matchers: str, period: Period | None = None
    ) -> Iterator[tuple[Pod, Labels]]:
        wanted = {name for _, name in pods}
        for labels in self._ask(metric, "pod", wanted, *matchers, period=period):
            if (pod := (_said(labels, "namespace"), _said(labels, "pod"))) in pods:
                yield pod, labels

    def _ask(
        self, metric: str, label: str, texts: set[str], *more: str, period: Period | None = None
    ) -> Iterator[Labels]:
        for spelling in ("pod", "exported_pod") if label == "pod" else (label,):
            for matcher in any_of(spelling, texts):
                yield from self._rows(metric, matcher, *more, period=period)

    def _rows(self, metric: str, *matchers: str, period: Period | None = None) -> list[Labels]:
        if metric not in self._stored:
            return []
        if self._api is None:  # the callers pick out what they asked for
            return [labels for labels in self._saved if labels.get("__name__") == metric]
        period = period or self._period
        seconds = period.end - period.start + _SLOWEST_SCRAPE_S
        query = newest(self._api.selector(metric, *matchers), seconds)
        return [row.labels for row in self._api.at(f"{query} > 0", period.end)]


def _said(labels: Labels, label: str) -> str:
    """Where Prometheus adds a label that the exporter has too, it renames the exporter's."""
    return first(labels, (f"exported_{label}", label))


def _node(labels: Labels) -> str:
    return names.short_host(_said(labels, "node"))


def _exported(label: str) -> str:
    """A pod's label, as kube-state-metrics spells it."""
    return "label_" + re.sub(r"\W|(?<=[a-z0-9])(?=[A-Z])", "_", label).lower()


def _unambiguous(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    """An address that speaks for several hosts is a gateway, and no alias."""
    hosts = defaultdict(set)
    for alias, host in pairs:
        hosts[alias].add(host)
    return {alias: each.pop() for alias, each in hosts.items() if len(each) == 1}
