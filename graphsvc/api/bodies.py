"""Reads a request's body without trusting its stated length."""

from starlette.requests import Request

from graphsvc.model.errors import LimitError

MEGABYTE = 1 << 20


async def read_body(request: Request, limit: int) -> bytes:
    too_large = LimitError(f"the body is larger than {limit / MEGABYTE:g} MB")
    stated = request.headers.get("content-length", "")
    if stated.isdecimal() and int(stated) > limit:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            raise too_large
    return bytes(body)
