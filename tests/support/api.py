"""Calls the HTTP API of a `LiveService`."""

import copy
import socket
import threading
import time
from contextlib import contextmanager

import uvicorn
from fastapi.testclient import TestClient

from graphsvc.service.config import Config
from graphsvc.web.app import create_app


def app_of(service, **settings):
    """`settings` replace keys of its config, for this application alone."""
    if settings:
        service = copy.copy(service)
        service.config = Config.model_validate({**dict(service.config), **settings})
    return create_app(service)


class Api(TestClient):
    def __init__(self, app):
        super().__init__(app, base_url="http://127.0.0.1:8400", follow_redirects=False)

    def answer(self, query, **variables):
        response = self.post("/graphql", json={"query": query, "variables": variables})
        assert response.status_code == 200, response.text
        return response.json()

    def ask(self, query, **variables):
        answer = self.answer(query, **variables)
        assert "errors" not in answer, answer["errors"]
        return answer["data"]

    def refusal(self, query, **variables):
        """The first error, as "CODE: message"."""
        error = self.answer(query, **variables)["errors"][0]
        return f"{error['extensions']['code']}: {error['message']}"


def wait_until(holds):
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)


@contextmanager
def served(app):
    """Gives the host and port of a real server."""
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=5))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            wait_until(lambda: server.started)
            yield f"127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()
