"""Cordons, taints and evicts. Each looks before it acts, so doing it twice is harmless."""

import re
import time
from collections.abc import Callable, Iterable
from typing import Any

import httpx

from graphsvc.actions.effects import Deadline, EffectError, brief
from graphsvc.actions.model import Action
from graphsvc.actions.settings import KubernetesSettings
from graphsvc.ingest.collect.deadlines import WholeDeadline
from graphsvc.ingest.collect.settings import read_secret
from graphsvc.model import names
from graphsvc.model.errors import ConfigError
from graphsvc.model.times import iso

_MANAGER = "graphsvc"
_MARK = "graphsvc/action"
_CONDITION, _TAINT = "GraphsvcUnfit", "graphsvc/unfit"
_NAME = re.compile(r"[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?")
_PATCH = {"Content-Type": "application/merge-patch+json"}
# It merges conditions by their type, so the kubelet's are left alone.
_PATCH_BY_KEY = {"Content-Type": "application/strategic-merge-patch+json"}


class Kubernetes:
    def __init__(self, settings: KubernetesSettings, deadline: Deadline) -> None:
        self._settings, self._deadline = settings, deadline

    def describe(self, action: Action, undo: bool) -> list[str]:
        if action.verb == "evict":
            return [f"POST {_pod_path(action, pod)}/eviction" for pod in action.pods]
        if action.verb == "withhold":
            path = _node_path(action, action.hosts[0])
            taint = [f"PATCH {path} {_TAINT}:NoSchedule{'-' * undo}"] * self._settings.taint
            return [f"PATCH {path}/status {_CONDITION}={not undo}", *taint]
        value = "false" if undo else "true"
        return [f"PATCH {_node_path(action, host)} unschedulable={value}" for host in action.hosts]

    def apply(self, action: Action) -> str:
        if action.verb == "evict":
            return _each(action.pods, lambda pod: self._evict(action, pod))
        if action.verb == "withhold":
            return self._withhold(action, unfit=True)
        return _each(action.hosts, lambda host: self._cordon(action, host))

    def undo(self, action: Action) -> str:
        if action.verb == "withhold":
            return self._withhold(action, unfit=False)
        return _each(action.hosts, lambda host: self._uncordon(action, host))

    def still_holds(self, action: Action) -> bool:
        if action.verb == "withhold":
            return True
        nodes = (self._get(_node_path(action, host)) for host in action.hosts)
        return any(node and node["spec"].get("unschedulable") for node in nodes)

    def _withhold(self, action: Action, *, unfit: bool) -> str:
        (host,), now = action.hosts, iso(time.time())
        path = _node_path(action, host)
        if not unfit and self._get(path) is None:
            return f"{host} has left the cluster"
        condition = {
            "type": _CONDITION,
            "status": str(unfit),
            "reason": action.kind.title().replace("_", "") if unfit else "Cleared",
            "message": action.summary if unfit else "",
            "lastHeartbeatTime": now,
            "lastTransitionTime": now,
        }
        status = {"status": {"conditions": [condition]}}
        node = self._request("PATCH", f"{path}/status", json=status, headers=_PATCH_BY_KEY).json()
        before = node["spec"].get("taints", [])
        ours = [{"key": _TAINT, "value": action.kind, "effect": "NoSchedule"}]
        ours *= unfit and self._settings.taint
        taints = [each for each in before if each["key"] != _TAINT] + ours
        if taints != before:
            version = {"resourceVersion": node["metadata"]["resourceVersion"]}
            patch = {"metadata": version, "spec": {"taints": taints}}
            try:
                self._request("PATCH", path, json=patch, headers=_PATCH)
            except EffectError as error:
                raise EffectError(f"its condition is set, but {error}", uncertain=True) from error
        return f"{host} has {_CONDITION}={unfit}" + (", and is tainted" if ours else "")

    def _cordon(self, action: Action, host: str) -> str:
        node = self._get(_node_path(action, host))
        if node is None:
            raise EffectError(f"Kubernetes has no node called {host}")
        if not node["spec"].get("unschedulable"):
            self._patch(node, action.id)
        elif not _ours(action, node):
            return f"{host} is left as it is (cordoned already)"
        return f"{host} is cordoned"

    def _uncordon(self, action: Action, host: str) -> str:
        node = self._get(_node_path(action, host))
        if node is None or not _ours(action, node):
            return f"{host} is left as it is (it has no cordon of this action's)"
        self._patch(node, None)
        return f"{host} is uncordoned"

    def _evict(self, action: Action, name: str) -> str:
        path = _pod_path(action, name)
        pod = self._get(path)
        # A pod of the same name may have taken its place, on a sound node.
        if pod is None or names.short_host(pod["spec"].get("nodeName", "")) not in action.hosts:
            return f"{name} has already gone"
        if not pod["metadata"].get("deletionTimestamp"):
            if not any(
                each.get("controller") for each in pod["metadata"].get("ownerReferences", ())
            ):
                raise EffectError(f"no controller would bring {name} back, so it is not evicted")
            eviction = {
                "apiVersion": "policy/v1",
                "kind": "Eviction",
                "metadata": {"name": name},
                "deleteOptions": {"preconditions": {"uid": pod["metadata"]["uid"]}},
            }
            self._request("POST", f"{path}/eviction", json=eviction)
        return f"{name} is evicted"

    def _patch(self, node: dict[str, Any], mark: str | None) -> None:
        """With the version that was read, it fails if someone has changed the node since."""
        name, version = node["metadata"]["name"], node["metadata"]["resourceVersion"]
        patch = {
            "metadata": {"resourceVersion": version, "annotations": {_MARK: mark}},
            "spec": {"unschedulable": True if mark else None},
        }
        path = f"/api/v1/nodes/{_named(name)}?fieldManager={_MANAGER}"
        self._request("PATCH", path, json=patch, headers=_PATCH)

    def _get(self, path: str) -> dict[str, Any] | None:
        response = self._request("GET", path)
        try:
            return None if response.status_code == 404 else dict(response.json())
        except (ValueError, TypeError) as error:
            raise EffectError("[actions.kubernetes] url does not answer as Kubernetes") from error

    def _request(self, method: str, path: str, **more: Any) -> httpx.Response:
        try:
            with self._client() as client:
                response = client.request(method, path, timeout=self._deadline.left(), **more)
        except (httpx.HTTPError, OSError, ConfigError) as error:
            sent = method != "GET" and isinstance(error, httpx.TransportError)
            raise EffectError(f"Kubernetes cannot be reached: {error}", uncertain=sent) from error
        if response.is_success or (method, response.status_code) == ("GET", 404):
            return response
        said = re.search(r'"message": ?"((?:[^"\\]|\\.)*)"', response.text)
        cause = brief(said[1] if said else response.text)
        raise EffectError(f"Kubernetes answered {response.status_code} to {method} {path}: {cause}")

    def _client(self) -> httpx.Client:
        if not self._settings.url:
            raise EffectError("[actions.kubernetes] has no url")
        token = read_secret(self._settings.token_file, "")
        return httpx.Client(
            base_url=self._settings.url,
            headers={"Authorization": f"Bearer {token}"} if token else {},
            transport=WholeDeadline(self._settings.tls_context(), trust_env=False),
            trust_env=False,
        )


def _each(targets: Iterable[str], change: Callable[[str], str]) -> str:
    done: list[str] = []
    for target in targets:
        try:
            done.append(change(target))
        except EffectError as error:
            uncertain = error.uncertain or bool(done)
            raise EffectError("; ".join([*done, str(error)]), uncertain=uncertain) from error
    return "; ".join(done)


def _ours(action: Action, node: dict[str, Any]) -> bool:
    """Our mark outlives an uncordon, so the API server's record of who cordoned must agree."""
    metadata = node["metadata"]
    managers = {
        each["manager"]
        for each in metadata.get("managedFields", ())
        if "f:unschedulable" in each.get("fieldsV1", {}).get("f:spec", {})
    }
    return managers == {_MANAGER} and metadata.get("annotations", {}).get(_MARK) == action.id


def _named(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise EffectError(f"{name[:80]!r} is not a Kubernetes name")
    return name


def _node_path(action: Action, host: str) -> str:
    return f"/api/v1/nodes/{_named(action.nodes.get(host, host))}"


def _pod_path(action: Action, pod: str) -> str:
    return f"/api/v1/namespaces/{_named(action.job.partition('/')[0])}/pods/{_named(pod)}"
