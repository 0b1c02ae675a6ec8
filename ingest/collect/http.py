"""HTTP with a deadline, a size limit, and errors that quote no secret."""

import base64
import re
import threading
from collections.abc import Mapping
from typing import Any

import httpx
import orjson

from graphsvc.ingest.collect.deadlines import BrokenOffError, TooLargeError, WholeDeadline
from graphsvc.ingest.collect.settings import ApiSource, Credentials
from graphsvc.model.errors import ConfigError, SourceError

_QUOTED = 200
_LOKIS_REASON = re.compile(
    r"(?:max entries|parse error|no org id|the query|too many|queries )[ -~]*"
)


class StatusError(SourceError):
    def __init__(self, status: int, body: bytes) -> None:
        self.status = status
        answer = self.answer = f"answered {status} {httpx.codes.get_reason_phrase(status)}".strip()
        reason = _reason_in(body)
        super().__init__(f"{answer}: {reason}" if reason else answer)


class Http:
    """Redirects are not followed, so a token goes only where the configuration says."""

    def __init__(self, credentials: Credentials, timeout_s: float) -> None:
        self._credentials, self._timeout_s = credentials, timeout_s
        self._client: httpx.Client | None = None
        self._opening = threading.Lock()

    def __reduce__(self) -> tuple[type["Http"], tuple[Credentials, float]]:
        return type(self), (self._credentials, self._timeout_s)

    def get(self, url: str, params: Mapping[str, Any] | None = None) -> bytes:
        if isinstance(self._credentials, ApiSource):
            params = {**self._credentials.parameters, **(params or {})}
        return self._request("GET", url, self.headers(), params=params)

    def get_json(self, url: str, params: Mapping[str, Any] | None = None) -> dict[str, Any]:
        try:
            document = orjson.loads(self.get(url, params))
        except orjson.JSONDecodeError:
            document = None
        if not isinstance(document, dict):
            raise SourceError("did not answer with a JSON object; check the url")
        return document

    def post(self, url: str, document: Any, headers: Mapping[str, str]) -> None:
        all_headers = {"Content-Type": "application/json", **headers, **self.headers()}
        body = orjson.dumps(document, option=orjson.OPT_SERIALIZE_NUMPY)
        self._request("POST", url, all_headers, content=body)

    def delete(self, url: str) -> None:
        self._request("DELETE", url, self.headers())

    def headers(self) -> dict[str, str]:
        user, token = self._credentials.user, self._credentials.token()
        headers = dict(self._credentials.headers)
        if user:
            pair = base64.b64encode(f"{user}:{token}".encode()).decode()
            headers["Authorization"] = f"Basic {pair}"
        elif token:
            headers["Authorization"] = f"Bearer {token}"
        return headers

    def close(self) -> None:
        if self._client:
            self._client.close()

    def _request(self, method: str, url: str, headers: dict[str, str], **more: Any) -> bytes:
        try:
            # A response refers to itself, so one that held its body would hold it until collected.
            with self._opened().stream(method, url, headers=headers, **more) as response:
                body = b"".join(response.iter_bytes())
        except httpx.TimeoutException:
            raise SourceError(f"did not answer within {self._timeout_s:g} s") from None
        except httpx.ConnectError as error:
            raise SourceError(f"cannot be reached ({error})") from None
        except (TooLargeError, BrokenOffError) as error:
            raise SourceError(str(error)) from None
        except httpx.RemoteProtocolError:
            raise SourceError("gave no HTTP answer") from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise SourceError(f"did not answer properly ({type(error).__name__})") from None
        if not response.is_success:
            raise StatusError(response.status_code, body)
        return body

    def _opened(self) -> httpx.Client:
        with self._opening:
            if self._client is None:
                try:
                    trust = self._credentials.tls_context()
                except ConfigError as error:
                    raise SourceError(str(error)) from error
                self._client = httpx.Client(transport=WholeDeadline(trust), timeout=self._timeout_s)
            return self._client


def _reason_in(body: bytes) -> str:
    """Prometheus and Kubernetes say why in JSON, and Loki in text. Other text may echo a secret."""
    try:
        document = orjson.loads(body)
        return " ".join(str(document.get("error") or document.get("message") or "").split())[
            :_QUOTED
        ]
    except (orjson.JSONDecodeError, AttributeError):
        said = _LOKIS_REASON.match(body[:_QUOTED].decode(errors="replace"))
        return said[0].strip() if said else ""
