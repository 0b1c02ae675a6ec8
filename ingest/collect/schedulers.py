"""Lists jobs over HTTP: from slurmrestd, and from the Kubernetes API."""

import time
from typing import Any

import orjson

from graphsvc.ingest.collect.collector import Collector, Site
from graphsvc.ingest.collect.http import Http, StatusError
from graphsvc.ingest.collect.listing import Listing
from graphsvc.ingest.collect.settings import KubernetesSource, SlurmrestdSource
from graphsvc.ingest.jobs.values import as_dict, as_dicts, dig
from graphsvc.ingest.limits import MAX_TIMEOUTS
from graphsvc.model.errors import SourceError
from graphsvc.model.records import Problem, Records

_SLURM_VERSIONS = [f"v0.0.{minor}" for minor in range(46, 36, -1)]
_CLAIM_VERSIONS = ("v1", "v1beta2", "v1beta1")
_FORBIDDEN, _NOT_FOUND = 403, 404


class _SlurmHttp(Http):
    def headers(self) -> dict[str, str]:
        given = self._credentials
        own = {"X-SLURM-USER-NAME": given.user, "X-SLURM-USER-TOKEN": given.token()}
        return given.headers | {name: value for name, value in own.items() if value}


class SlurmrestdCollector(Collector):
    def __init__(self, settings: SlurmrestdSource, site: Site) -> None:
        self._settings, self._site = settings, site
        self._http = _SlurmHttp(settings, settings.timeout_s)
        self._listing = Listing(site, of_jobs=True)
        self._versions = [settings.version] if settings.version else _SLURM_VERSIONS

    def collect(self, now: float) -> Records:
        """Each Slurm serves only a few versions of its API, and an upgrade drops the oldest."""
        for version in self._versions:
            try:
                body = self._http.get(f"{self._settings.url.rstrip('/')}/slurm/{version}/jobs")
            except StatusError as error:
                if error.status != _NOT_FOUND:
                    raise
            else:
                self._versions = list(dict.fromkeys([version, *self._versions]))
                return self._listing.read(body, self._site.origin("jobs", now))
        raise SourceError(f"serves no list of jobs under /slurm/{self._versions[0]}; set version")

    def close(self) -> None:
        self._http.close()


class KubernetesCollector(Collector):
    def __init__(self, settings: KubernetesSource, site: Site) -> None:
        self._settings, self._site = settings, site
        self._http = Http(settings, settings.timeout_s)
        self._listing = Listing(site, of_jobs=True)

    def collect(self, now: float) -> Records:
        within = f"namespaces/{self._settings.namespace}/" if self._settings.namespace else ""
        items = self._list(f"api/v1/{within}pods", "Pod")
        if any(dig(pod, "spec", "resourceClaims") for pod in items):
            items += self._claims(within)
        problems = []
        try:
            items += self._list("api/v1/nodes", "Node")
        except StatusError as error:
            if error.status != _FORBIDDEN:
                raise
            problems.append(Problem("nodes", "may not be listed, so racks and domains are unknown"))
        body = orjson.dumps({"apiVersion": "v1", "kind": "PodList", "items": items})
        records = self._listing.read(body, self._site.origin("pods", now))
        records.problems = records.problems + problems
        return records

    def close(self) -> None:
        self._http.close()

    def _claims(self, within: str) -> list[dict[str, Any]]:
        """Without them the parser reports the pods whose GPUs it cannot count."""
        for version in _CLAIM_VERSIONS:
            path = f"apis/resource.k8s.io/{version}/{within}resourceclaims"
            try:
                return self._list(path, "ResourceClaim")
            except StatusError as error:
                if error.status not in (_FORBIDDEN, _NOT_FOUND):
                    raise
        return []

    def _list(self, path: str, kind: str) -> list[dict[str, Any]]:
        """A list is used only whole: a missing page would end the jobs on it."""
        url = f"{self._settings.url.rstrip('/')}/{path}"
        items: list[dict[str, Any]] = []
        query: dict[str, Any] = {"limit": self._settings.page_size}
        began, most_s = time.monotonic(), MAX_TIMEOUTS * self._settings.timeout_s
        while time.monotonic() - began < most_s:
            page = self._http.get_json(url, query)
            if page.get("kind") != f"{kind}List":
                raise SourceError(f"did not answer with a {kind}List; check the url")
            for item in as_dicts(page.get("items")):
                as_dict(item.get("metadata")).pop("managedFields", None)  # most of its bulk
                items.append(item | {"kind": kind})
            following = dig(page, "metadata", "continue")
            if not following:
                return items
            if following == query.get("continue"):
                raise SourceError("gave the same page twice")
            query["continue"] = following
        raise SourceError(f"did not give all its pages within {most_s:g} s")
