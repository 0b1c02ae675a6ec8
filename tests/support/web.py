"""Clusters to show on the web pages, and a way to read a page without a browser."""

import csv
import io
import json
from contextlib import contextmanager
from html.parser import HTMLParser

from graphsvc.graph.clusters import drop_cluster
from graphsvc.incidents.history import UNKNOWN_WAITS_S
from graphsvc.service.config import Config
from graphsvc.service.live import LiveService

NOW = 1_790_000_000.0
HOSTILE_JOBS = (
    "<script>alert(1)</script>",
    "'}) DETACH DELETE n //",
    '"><img src=x onerror=alert(1)>{{7*7}}&cluster=../#训练',
)


def step_records(job, ranks=8, straggler=5, steps=40, prefix="n", slow=True):
    """CSV that ends before `NOW`. Halfway through, one rank begins to hold up the others."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["job", "host", "rank", "step", "time", "step_time_s", "compute_time_s"])
    time = NOW - (14 if slow else 10) * steps - 10
    for step in range(steps):
        late = slow and step >= steps // 2
        took = 18 if late else 10
        time += took
        for rank in range(ranks):
            compute = (16 if late and rank == straggler else 8) + (rank * 7 + step) % 11 / 50
            row = [job, f"{prefix}{rank // 8}", rank, step, time, took]
            writer.writerow([*row, round(compute, 3)])
    return text.getvalue().encode()


@contextmanager
def pushed_cluster(database, cluster, folder, *pushes):
    """A service that knows only these step records. Without any, it has made no diagnosis."""
    service = LiveService(Config(cluster=cluster), database, clock=lambda: NOW, folder=folder)
    try:
        for body in pushes:
            service.push("steps", body)
        if pushes:
            # A live service names a rank with no known reason only at second sight.
            service.tick(NOW)
            service.tick(NOW + UNKNOWN_WAITS_S)
        yield service
    finally:
        service.stop()
        drop_cluster(database, cluster)


def hostile_cluster(database, cluster, folder):
    pushes = [step_records(job, prefix=f"h{n}-") for n, job in enumerate(HOSTILE_JOBS)]
    return pushed_cluster(database, cluster, folder, *pushes)


def token_settings(folder, **rights):
    """Each token's secret is its name, followed by "-secret"."""
    for name in rights:
        (folder / name).write_text(f"{name}-secret")
    return [
        {"name": name, "rights": granted, "token_file": folder / name}
        for name, granted in rights.items()
    ]


class Html(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.elements, self._texts = [], []
        self.feed(markup)

    @property
    def text(self):
        return " ".join("".join(self._texts).split())

    def all(self, tag):
        return [attributes for name, attributes in self.elements if name == tag]

    def spec(self, widget):
        return json.loads(self.all(widget)[0]["data-spec"])

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        if self.cdata_elem not in ("script", "style"):
            self._texts.append(data)


def page(client, address, status=200, **query):
    response = client.get(address, params=query or None, follow_redirects=True)
    assert response.status_code == status, f"{address}: {Html(response.text).text}"
    return Html(response.text)
