"""Job and kernel logs from Loki. Each stream is read as if it were a file that grows."""

from collections import Counter, defaultdict
from dataclasses import replace
from functools import lru_cache
from pathlib import PurePosixPath
from typing import NamedTuple

from graphsvc.ingest.collect.collector import Collector, Site
from graphsvc.ingest.collect.combining import SAMPLES, only
from graphsvc.ingest.collect.loki_api import Entry, LokiApi
from graphsvc.ingest.collect.origins import origin_of
from graphsvc.ingest.collect.owners import ownerless_parts
from graphsvc.ingest.collect.placement import Placement
from graphsvc.ingest.collect.settings import LokiSource
from graphsvc.ingest.collect.step_times import stamp
from graphsvc.ingest.collect.store.directory import workload_in_name
from graphsvc.ingest.metrics.labels import JOB_LABELS, first
from graphsvc.ingest.read import LogStream
from graphsvc.ingest.source import Origin, Parsed
from graphsvc.ingest.text import clean
from graphsvc.model import names
from graphsvc.model.records import Problem, Records
from graphsvc.model.times import iso

_NS = 1_000_000_000
_MOST_LINES = 2_000_000  # in one call
# Promtail's and Alloy's usual labels, then OpenTelemetry's.
_HOST = ("host", "hostname", "nodename", "node_name", "node", "host_name", "k8s_node_name")
_POD, _NAMESPACE = ("pod", "k8s_pod_name"), ("namespace", "k8s_namespace_name")
_NO_HOST = "names no host; give its stream a label `host`"


class _Writer(NamedTuple):
    """Whose lines they are. Other labels, such as a line's level, do not part a log."""

    name: str
    host: str
    job: str
    rank: int | None


class _Log:
    def __init__(self, origin: Origin) -> None:
        self._stream = LogStream(origin)
        self._times: list[float] = []  # of the lines since the last news
        self._lines_before = 0
        self.formats: set[str] = set()
        self.heard = 0.0

    def feed(self, entries: list[Entry]) -> None:
        texts = [clean(entry.line).removesuffix("\n") for entry in entries]
        for entry, text in zip(entries, texts, strict=True):
            self._times += [entry.nanoseconds / _NS] * (text.count("\n") + 1)
        self._stream.feed_block("\n".join(texts))
        self.heard = self._times[-1]

    def news(self) -> list[Parsed]:
        """What a line does not date itself happened when Loki says."""
        results, times, self._times = self._stream.news(), self._times, []
        for parsed in results:
            for event in parsed.records.events:
                at = event.line - self._lines_before - 1
                event.time = event.time or (times[at] if 0 <= at < len(times) else None)
            stamp(parsed.records, self.heard)
            self.formats.add(parsed.format)
        self._lines_before += len(times)
        return results


class LokiCollector(Collector):
    """The first call fills the window. Later ones reach back a little, for lines that came late."""

    def __init__(self, settings: LokiSource, site: Site) -> None:
        self._settings, self._site = settings, site
        self._api = LokiApi(settings)
        self._placement = Placement(site)
        self._logs: dict[_Writer, _Log] = {}
        self._resume = 0
        self._seen: Counter[Entry] = Counter()  # those from `_resume` on

    def collect(self, now: float) -> Records:
        gaps = self._read(now)
        news = Records(problems=[Problem("Loki", gap) for gap in dict.fromkeys(gaps)])
        running = {job.job for job in self._site.scheduled() if job.status == "running"}
        for writer, log in list(self._logs.items()):
            for parsed in log.news():
                self._placement.put((writer, parsed.format), parsed.records)
                news.extend(only(parsed.records, (*SAMPLES, "problems")))
                if any(not part.uid for part in ownerless_parts(parsed.records)):
                    news.problems.append(Problem(writer.name, _NO_HOST))
            # A hung job is silent, and its first lines said where its ranks are.
            if now - log.heard > self._site.window_s and writer.job not in running:
                for format_name in self._logs.pop(writer).formats:
                    self._placement.drop((writer, format_name))
        if not self._logs:
            since = iso(now - self._site.window_s)
            news.problems.append(Problem("Loki", f"has no line for the query since {since}"))
        return self._placement.around(news)

    def close(self) -> None:
        self._api.close()

    def _read(self, now: float) -> list[str]:
        """Each page is taken in as it comes, so after a failure the next call goes on from it."""
        gaps: list[str] = []
        end, late = int(now * _NS), int(self._settings.late_s * _NS)
        start = max(self._resume, end - int(self._site.window_s * _NS))
        writer_of, count = lru_cache(maxsize=None)(self._writer), 0
        for page in self._api.pages(start, end, gaps):
            fresh: defaultdict[_Writer, list[Entry]] = defaultdict(list)
            copies: Counter[Entry] = Counter()
            for entry in page:
                copies[entry] += 1
                if copies[entry] > self._seen[entry]:
                    self._seen[entry] += 1
                    fresh[writer_of(entry.labels)].append(entry)
                    count += 1
            for writer, entries in fresh.items():
                self._log_of(writer, now).feed(entries)
            if page:
                self._resume_at(min(page[-1].nanoseconds, end - late))
            if count >= _MOST_LINES:
                last = iso(page[-1].nanoseconds / _NS)
                return [*gaps, f"has too many lines, and was read only to {last}; narrow the query"]
        self._resume_at(end - late)
        return gaps

    def _resume_at(self, moment: int) -> None:
        if moment > self._resume:
            self._resume = moment
            self._seen = Counter({e: n for e, n in self._seen.items() if e.nanoseconds >= moment})

    def _log_of(self, writer: _Writer, now: float) -> _Log:
        if writer not in self._logs:
            origin = self._site.origin(writer.name, now, writer.host)
            self._logs[writer] = _Log(replace(origin, job=writer.job, rank=writer.rank))
        return self._logs[writer]

    def _writer(self, pairs: tuple[tuple[str, str], ...]) -> _Writer:
        labels = dict(pairs)
        host, job = names.short_host(first(labels, _HOST)), first(labels, JOB_LABELS)
        if pod := first(labels, _POD):
            namespace = first(labels, _NAMESPACE) or "default"
            return _Writer(f"Loki {namespace}/{pod}", host, job or self._job(namespace, pod), None)
        file = labels.get("filename", "")
        path = origin_of(file, PurePosixPath(file).parts or ("",), self._site.timezone, None)
        if job := job or path.job:
            # On shared storage, the host that ships a job's file is not the one that wrote it.
            return _Writer(f"Loki {file or job}", path.host, job, path.rank)
        return _Writer(" ".join(filter(None, ("Loki", host, file))), path.host or host, "", None)

    def _job(self, namespace: str, pod: str) -> str:
        for job in self._site.scheduled():
            if job.job.startswith(f"{namespace}/") and f",{pod}=" in f",{job.facts.get('pods')}":
                return job.job
        return f"{namespace}/{workload_in_name(pod)}"
