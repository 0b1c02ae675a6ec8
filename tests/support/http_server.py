"""A loopback HTTP server that answers as a test tells it to, and remembers what it was asked."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit


@contextmanager
def http_server(answer=lambda request: (200, b"")):
    """`answer`, which may be replaced, gives a status with bytes or with a JSON document."""
    state = SimpleNamespace(answer=answer, requests=[], url="")

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            address = urlsplit(self.path)
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            request = SimpleNamespace(
                path=address.path,
                query=dict(parse_qsl(address.query)),
                headers=self.headers,
                json=json.loads(body) if body else None,
            )
            request.status, content = state.answer(request)
            state.requests.append(request)
            content = content if isinstance(content, bytes) else json.dumps(content).encode()
            self.send_response(request.status)
            self.send_header("Content-Type", "text/plain; version=0.0.4")
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST = respond

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *_: None  # a client that has timed out has hung up
        state.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield state
        finally:
            server.shutdown()
