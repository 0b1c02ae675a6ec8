"""The GPUs that pods hold through Dynamic Resource Allocation."""

import re
from collections.abc import Iterable
from typing import Any

from graphsvc.ingest.jobs.values import as_dicts, as_text, dig
from graphsvc.model.records import Problem

# NVIDIA's compute domains and RDMA NICs are claimed too, from drivers of other names.
_GPU_DRIVER = re.compile(r"gpu\.(?:nvidia|amd)\.com")


class Claims:
    def __init__(self, claims: Iterable[dict[str, Any]]) -> None:
        self._devices = {
            (_namespace(claim), as_text(dig(claim, "metadata", "name"))): as_dicts(results)
            for claim in claims
            if (results := dig(claim, "status", "allocation", "devices", "results"))
        }
        self._unlisted = 0

    def gpus_of(self, pod: dict[str, Any]) -> int | None:
        """None if a claim of the pod's is not listed, or holds nothing now."""
        made = {
            as_text(each.get("name")): each.get("resourceClaimName")
            for each in as_dicts(dig(pod, "status", "resourceClaimStatuses"))
        }
        count = 0
        for wanted in as_dicts(dig(pod, "spec", "resourceClaims")):
            name = wanted.get("resourceClaimName") or made.get(as_text(wanted.get("name")))
            devices = self._devices.get((_namespace(pod), as_text(name)))
            if devices is None:
                self._unlisted += dig(pod, "status", "phase") == "Running"
                return None
            # A monitor's claim gives it access to GPUs that others hold.
            count += sum(
                bool(_GPU_DRIVER.fullmatch(as_text(each.get("driver"))))
                for each in devices
                if not each.get("adminAccess")
            )
        return count

    def problems(self, file: str) -> list[Problem]:
        cause = (
            f"{self._unlisted} pods have resource claims that are not listed, and are taken to "
            "hold all their nodes' GPUs; list pods,nodes,resourceclaims together"
        )
        return [Problem(file, cause)] if self._unlisted else []


def _namespace(item: dict[str, Any]) -> str:
    return as_text(dig(item, "metadata", "namespace")) or "default"
