"""Answers as Loki's HTTP API is documented to. No real Loki has been run against the reader."""

from collections import defaultdict


class Loki:
    def __init__(self, most=5000):
        self.most, self.entries = most, []

    def add(self, time, text, **labels):
        """A line every millisecond from that time."""
        for number, line in enumerate(text.splitlines()):
            self.entries.append((int(time * 1000 + number) * 10**6, tuple(labels.items()), line))

    def __call__(self, request):
        if request.path != "/loki/api/v1/query_range":
            return 404, b"404 page not found"
        start, end, limit = (int(request.query[key]) for key in ("start", "end", "limit"))
        if limit > self.most:
            cause = "max entries limit per query exceeded, limit > max_entries_limit_per_query"
            return 400, f"{cause} ({limit} > {self.most})".encode()
        found = [each for each in self.entries if start <= each[0] < end]
        found.sort(key=lambda each: each[0], reverse=request.query.get("direction") != "forward")
        streams = defaultdict(list)
        for time, labels, line in found[:limit]:
            streams[labels].append([str(time), line])
        result = [{"stream": dict(labels), "values": values} for labels, values in streams.items()]
        return 200, {"status": "success", "data": {"resultType": "streams", "result": result}}
