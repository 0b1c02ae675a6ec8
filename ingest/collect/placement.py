"""Holds topology and placement that arrive in pieces, and joins a job's only when they change."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace

from graphsvc.ingest.collect.collector import Site
from graphsvc.ingest.collect.combining import SAMPLES, STANDING, only, together
from graphsvc.ingest.collect.owners import has_unnamed, name_jobs
from graphsvc.ingest.jobs.merge import merge_job_records
from graphsvc.model.records import CommunicatorRecord, ProcessRecord, RankRecord, Records

UNNAMED_JOB = "unnamed"


class Placement:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._pieces: defaultdict[str, dict[Hashable, Records]] = defaultdict(dict)  # by job
        self._job_of: dict[Hashable, str] = {}
        self._merged: dict[str, Records] = {}
        self._whole: Records | None = None
        self._arrays: set[tuple[str, str]] = set()

    def put(self, key: Hashable, records: Records) -> None:
        """Replaces a piece. Its records that name no job are given the only one that fits."""
        if has_unnamed(records):
            name_jobs([records, Records(jobs=self._site.scheduled())], UNNAMED_JOB)
        of_jobs: list[RankRecord | ProcessRecord | CommunicatorRecord]
        of_jobs = [*records.ranks[:1], *records.processes[:1], *records.communicators[:1]]
        job, piece = of_jobs[0].job if of_jobs else "", only(records, STANDING)
        if self._pieces.get(job, {}).get(key) != piece:
            self.drop(key)
            self._job_of[key], self._pieces[job][key] = job, piece
            self._merged.pop(job, None)
            self._whole = None

    def drop(self, key: Hashable) -> None:
        if (job := self._job_of.pop(key, None)) is not None:
            del self._pieces[job][key]
            if not self._pieces[job]:
                del self._pieces[job]
            self._merged.pop(job, None)
            self._whole = None

    def around(self, samples: Records) -> Records:
        """All the pieces, with these samples. Unchanged, the lists are the same ones as before."""
        arrays = [job for job in self._site.scheduled() if "array" in job.facts]
        if (ids := {(job.job, str(job.facts["array"])) for job in arrays}) - self._arrays:
            self._merged, self._whole = {}, None
        self._arrays = ids
        news = together([only(samples, (*SAMPLES, "problems")), Records(jobs=arrays)])
        merge_job_records(news)
        for job in self._pieces.keys() - self._merged.keys():
            merged = self._merged[job] = together(self._pieces[job].values())
            # Merging writes into these, and the pieces must be merged again later.
            merged.ranks = [replace(each) for each in merged.ranks]
            merged.processes = [replace(each) for each in merged.processes]
            own_jobs, merged.jobs = merged.jobs, merged.jobs + arrays
            merge_job_records(merged)
            news.steps += merged.steps
            news.problems += merged.problems
            merged.jobs, merged.steps, merged.problems = own_jobs, [], []
        if self._whole is None:
            self._whole = together(self._merged[job] for job in sorted(self._merged))
        return replace(
            self._whole, **{name: getattr(news, name) for name in (*SAMPLES, "problems")}
        )
