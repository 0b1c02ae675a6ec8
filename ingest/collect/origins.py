"""What a file's path says about it."""

import re
from collections.abc import Sequence
from datetime import tzinfo
from itertools import pairwise
from pathlib import Path

from graphsvc.ingest.source import Origin
from graphsvc.model import names

STANDARD_INPUT = Path("-")
_SLURM_OUTPUT = re.compile(r"slurm-(\d+(?:[_+]\d+)?)\b.*\.(?:out|err)")
_RANK = re.compile(r"(?<!\d)(\d{1,7})(?:\.[A-Za-z]\w*)?$")


def origin_of(file: str, parts: Sequence[str], timezone: tzinfo, near: float | None) -> Origin:
    """`parts` are the folders and the name by which the file is known."""
    name = parts[-1].removesuffix(".gz")
    named = dict(pairwise(parts[:-1]))
    output = _SLURM_OUTPUT.fullmatch(name)
    rank = None if output else _RANK.search(re.sub(r"(\.(?:log|out|txt))\.\d+$", r"\1", name))
    return Origin(
        file,
        host=names.short_host(named.get("hosts", "")),
        switch=names.short_host(named.get("switches", "")),
        job=named.get("jobs") or (output[1] if output else ""),
        rank=int(rank[1]) if rank else None,
        timezone=timezone,
        near=near,
    )


def folder_parts(folder: Path) -> tuple[str, ...]:
    """The end of a folder's own path, where that can name a host, a switch or a job.

    `hosts/n012` does. `/srv/jobs/incidents` is more likely just where things are kept.
    """
    folder = folder.absolute()
    parent = folder.parent.name
    if parent in ("hosts", "switches") or (parent == "jobs" and folder.name[:1].isdigit()):
        return parent, folder.name
    return (folder.name,)
