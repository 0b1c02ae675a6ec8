"""Reads an answer that is fetched whole again and again, and that is mostly the same."""

from dataclasses import replace

from graphsvc.ingest.collect.collector import Site
from graphsvc.ingest.collect.combining import STANDING, only
from graphsvc.ingest.collect.placement import Placement
from graphsvc.ingest.collect.step_times import stamp
from graphsvc.ingest.document import document_from_bytes
from graphsvc.ingest.read import parse
from graphsvc.ingest.source import Origin
from graphsvc.model.errors import SourceError
from graphsvc.model.records import Records


class Listing:
    def __init__(self, site: Site, *, of_jobs: bool) -> None:
        self._site, self._of_jobs = site, of_jobs
        self._placement = Placement(site)
        self._last: tuple[int, Records] | None = None

    def read(self, body: bytes, origin: Origin) -> Records:
        if self._last and self._last[0] == hash(body):
            return replace(self._last[1])
        parsed = parse(document_from_bytes(body, origin), self._site.metrics)
        records = parsed.records
        if self._of_jobs and not parsed.format.startswith(("slurm", "kubernetes")):
            raise SourceError(f"gave {parsed.format}, and not a list of jobs")
        stamp(Records(steps=records.steps), origin.near or 0)
        self._placement.put("", records)
        records = self._placement.around(records)
        # A reading that is the same as before is still a new sample.
        self._last = hash(body), only(records, (*STANDING, "series", "problems"))
        return records
