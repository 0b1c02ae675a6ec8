"""The layer in front of every route and WebSocket. What is not listed here needs the read right."""

from urllib.parse import quote, urlsplit

from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from graphsvc.api.tokens import Tokens, is_loopback

COOKIE = "graphsvc_token"
_OPEN = ("/healthz", "/readyz", "/login")
PUSHES = "/ingest/"  # they have a right, and a limit on their size, of their own


class AccessLayer:
    """Leaves `request.state.caller`, which is None only on an open path."""

    def __init__(self, app: ASGIApp, tokens: Tokens) -> None:
        self._app, self._tokens = app, tokens

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None if scope["type"] == "lifespan" else self._refusal(HTTPConnection(scope))
        if refusal is None:
            await self._app(scope, receive, send)
        elif scope["type"] == "websocket":
            await WebSocketClose(1008)(scope, receive, send)
        else:
            await refusal(scope, receive, send)

    def _refusal(self, request: HTTPConnection) -> Response | None:
        path = request.scope["path"]
        # A page whose own name has been pointed at 127.0.0.1 is same-origin, but it has no token.
        if not self._tokens.required and not is_loopback(_host_of(request)):
            return refuse(403, "without tokens, the service answers only to a loopback address")
        if _from_another_origin(request):
            return refuse(403, "a page on another origin cannot call this service")
        caller = request.state.caller = self._tokens.caller(_token_of(request))
        if path in _OPEN or path.startswith("/static/"):
            return None
        if caller is None:
            return _ask_for_token(request)
        right = "ingest" if path.startswith(PUSHES) else "read"
        if right not in caller.rights:
            return refuse(403, f"the token {caller.name} lacks the {right} right")
        return None


def refuse(status: int, cause: str, headers: dict[str, str] | None = None) -> Response:
    return JSONResponse({"error": cause}, status, headers)


def _token_of(request: HTTPConnection) -> str:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else request.cookies.get(COOKIE, "")


def _ask_for_token(request: HTTPConnection) -> Response:
    method, wanted = request.scope.get("method"), ""
    if method == "GET":
        wanted = f"{quote(request.scope['path'])}?{request.url.query}".removesuffix("?")
    elif method == "POST" and (form := request.headers.get("referer")):
        wanted = "/" + form.partition("://")[2].partition("/")[2]  # its page has kept the draft
    if wanted and "text/html" in request.headers.get("accept", ""):
        return RedirectResponse(f"/login?next={quote(wanted)}", 303)
    return refuse(
        401, "send a valid token as `Authorization: Bearer`", {"WWW-Authenticate": "Bearer"}
    )


def _host_of(request: HTTPConnection) -> str:
    try:
        return urlsplit(f"//{request.headers.get('host', '')}").hostname or ""
    except ValueError:
        return ""


def _from_another_origin(request: HTTPConnection) -> bool:
    """Browsers set these headers and pages cannot. Other clients send none of them."""
    headers = request.headers
    site = headers.get("sec-fetch-site")
    if site == "same-origin":  # it holds behind a proxy that rewrites Host, too
        return False
    reads = request.scope.get("method") in ("GET", "HEAD")
    if source := headers.get("origin") or (None if reads else headers.get("referer")):
        authority = source.partition("://")[2].partition("/")[0]
        return authority.lower() != headers.get("host", "").lower()
    # A link in a chat message may open a page, but not frame it or run a query.
    follows_link = reads and headers.get("sec-fetch-dest") == "document"
    return site not in (None, "none") and not (follows_link and request.scope["path"] != "/graphql")
