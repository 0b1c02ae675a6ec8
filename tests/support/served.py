"""`graphsvc serve` and `graphsvc demo`, as processes."""

import re
import subprocess
import sys
from contextlib import contextmanager

import httpx

from support.components.daemons import eventually


class Served:
    def __init__(self, process, log):
        self.process, self._log = process, log
        self.url = self.wait_for(r"at (http://127\.0\.0\.1:\d+)")[1]
        self.http = httpx.Client(base_url=self.url, trust_env=False, timeout=120)

    @property
    def output(self):
        return self._log.read_text()

    def wait_for(self, pattern, seconds=300):
        def printed():
            has_ended = self.process.poll() is not None
            found = re.search(pattern, self.output)
            assert found or not has_ended, self.output
            return found

        return eventually(printed, pattern, seconds)

    def query(self, text):
        answer = self.http.post("/graphql", json={"query": text}).json()
        assert "errors" not in answer, answer
        return answer["data"]

    def wait_until_ready(self):
        eventually(lambda: self.http.get("/readyz").is_success, "readiness", 300)


@contextmanager
def served(log, *words, environment=None):
    """On a free port, unless `words` name one."""
    command = [sys.executable, "-m", "graphsvc", words[0], "--port", "0", *map(str, words[1:])]
    with log.open("w") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, env=environment)
    try:
        running = Served(process, log)
        with running.http:
            yield running
    finally:
        process.kill()
        process.wait()
