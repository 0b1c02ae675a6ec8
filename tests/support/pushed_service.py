"""A `LiveService` that knows only what is pushed to it, on a clock that a test sets."""

import json

from graphsvc.service.config import Config
from graphsvc.service.live import LiveService

NOW = 1_790_000_010.0


def step(job="7", number=1, time=NOW, **more):
    row = {"job": job, "step": number, "rank": 0, "host": "n1", "step_time_s": 1, "time": time}
    return json.dumps(row | more).encode() + b"\n"


def logged(text, job="7", time=NOW):
    return step(job, time=time, event="job_warning", text=text)


class Pushed:
    def __init__(self, database, cluster, folder, **settings):
        self.database, self.cluster, self.folder, self.now = database, cluster, folder, NOW
        self._config = Config(cluster=cluster, **settings)

    def __enter__(self):
        self.service = LiveService(
            self._config, self.database, clock=lambda: self.now, folder=self.folder
        )
        return self

    def __exit__(self, *_):
        self.service.stop()

    def tick(self, *steps, after=30):
        self.now += after
        for body in steps:
            self.service.push("steps", body)
        return self.service.tick(self.now).report

    def stored(self, label, field):
        query = f"""MATCH (n:{label} {{cluster: $cluster}}) WHERE n.name IS NOT NULL
            RETURN n.{field} AS value ORDER BY value"""
        return [row["value"] for row in self.database.run(query, {"cluster": self.cluster})]

    def quarantined(self):
        entries = self.service.quarantine.entries()
        return sorted((each.source, each.cause) for each in entries)
