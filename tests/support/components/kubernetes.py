"""A real Kubernetes API server and its etcd. There is no kubelet, scheduler or controller."""

import json
import secrets
import ssl
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx

from support.components.daemons import Daemons, free_ports

_MERGE = {"Content-Type": "application/merge-patch+json"}


@dataclass
class Kubernetes:
    url: str
    token_file: Path
    ca_file: Path

    def request(self, method, path, body=None):
        headers = {"Authorization": f"Bearer {self.token_file.read_text()}"}
        response = httpx.request(
            method,
            self.url + path,
            json=body,
            headers=headers | (_MERGE if method == "PATCH" else {}),
            verify=ssl.create_default_context(cafile=self.ca_file),
            trust_env=False,
            timeout=60,
        )
        assert response.is_success, response.text
        return response.json()

    def kubeconfig(self, folder):
        server = {"server": self.url, "certificate-authority": str(self.ca_file)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": "test", "user": {"tokenFile": str(self.token_file)}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        (folder / "kubeconfig").write_text(json.dumps(config))
        return folder / "kubeconfig"

    def add_node(self, name, gpus=8, labels=None):
        # Without any label, the API server would keep no record of who changes the node.
        labels = {"kubernetes.io/hostname": name} | (labels or {})
        node = {
            "metadata": {"name": name, "labels": labels},
            "status": {"capacity": {"nvidia.com/gpu": str(gpus)}},
        }
        return self.request("POST", "/api/v1/nodes", node)

    def add_pod(
        self,
        name,
        node,
        *,
        gpus=8,
        labels=None,
        environment=None,
        started=None,
        namespace="default",
    ):
        """A running pod. `started` is an RFC 3339 time."""
        container = {
            "name": "train",
            "image": "train",
            "env": [{"name": key, "value": text} for key, text in (environment or {}).items()],
            "resources": {"limits": {"nvidia.com/gpu": str(gpus)}},
        }
        owner = {
            "apiVersion": "batch/v1",
            "kind": "Job",
            "name": "j",
            "uid": "1",
            "controller": True,
        }
        pod = {
            "metadata": {"name": name, "labels": labels or {}, "ownerReferences": [owner]},
            "spec": {"nodeName": node, "containers": [container]},
        }
        pods = f"/api/v1/namespaces/{namespace}/pods"
        created = self.request("POST", pods, pod)["metadata"]["creationTimestamp"]
        status = {
            "phase": "Running",
            "startTime": started or created,
            "conditions": [{"type": "Ready", "status": "True"}],
        }
        return self.request("PATCH", f"{pods}/{name}/status", {"status": status})


@contextmanager
def running_kubernetes():
    port, *etcd_ports = free_ports(3)
    clients, peers = (f"http://127.0.0.1:{each}" for each in etcd_ports)
    with Daemons() as daemons:
        folder, token = daemons.folder, secrets.token_hex(16)
        api = Kubernetes(f"https://127.0.0.1:{port}", folder / "token", folder / "apiserver.crt")
        api.token_file.write_text(token)
        (folder / "tokens.csv").write_text(f"{token},admin,1,system:masters\n")
        subprocess.run(["openssl", "genrsa", "-out", folder / "accounts.key", "2048"], check=True)
        etcd = [
            "--data-dir=etcd",
            f"--listen-client-urls={clients}",
            f"--advertise-client-urls={clients}",
            f"--listen-peer-urls={peers}",
            f"--initial-advertise-peer-urls={peers}",
            f"--initial-cluster=default={peers}",
        ]
        server = [
            f"--etcd-servers={clients}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={port}",
            f"--cert-dir={folder}",
            "--endpoint-reconciler-type=none",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--service-account-key-file=accounts.key",
            "--service-account-signing-key-file=accounts.key",
            f"--service-account-issuer={api.url}",
            "--service-cluster-ip-range=10.0.0.0/24",
            "--disable-admission-plugins=ServiceAccount",
        ]
        daemons.start("etcd", ["etcd", *etcd])
        daemons.start("kube-apiserver", ["kube-apiserver", *server])
        daemons.wait_for(lambda: _ready(api), "the API server")
        yield api


def _ready(api):
    try:
        return api.request("GET", "/api/v1/namespaces/default")
    except (OSError, httpx.TransportError, AssertionError):
        return None
