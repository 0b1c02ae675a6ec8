"""The `Document` that parsers are given, over a file or over bytes."""

import codecs
import gzip
import io
import json
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import orjson

from graphsvc.ingest import limits
from graphsvc.ingest.source import Origin
from graphsvc.ingest.text import UTF8, decode, encoding_of, encoding_remark
from graphsvc.model.errors import InputError, LimitError
from graphsvc.model.records import Problem

_HEAD_BYTES = 1 << 16
_CHUNK_BYTES = 1 << 20
_GZIP = b"\x1f\x8b"
_JSON_START = re.compile(rb'^[ \t]*(?:\{\s*["}]|\[\s*[\[{"\]])', re.M)


class StoredDocument:
    """Nothing is read until it is asked for, and a log is never held whole."""

    def __init__(
        self,
        open_bytes: Callable[[], IO[bytes]],
        size: int,
        origin: Origin,
        max_bytes: int = limits.MAX_DOCUMENT_BYTES,
    ) -> None:
        self._open, self._size, self._max_bytes = open_bytes, size, max_bytes
        self.origin = origin
        self.problems: list[Problem] = []  # damage met while reading
        self._was_decoded = False

    @cached_property
    def encoding(self) -> str:
        return encoding_of(self.start)

    @cached_property
    def head(self) -> str:
        return decode(self.start, self.encoding)

    def remarks(self) -> list[Problem]:
        """The damage that was met, and the encoding if text was read that is not UTF-8."""
        if self._was_decoded and self.encoding != UTF8:
            return [Problem(self.origin.file, encoding_remark(self.encoding)), *self.problems]
        return self.problems

    def raw(self) -> bytes:
        return self._raw

    def utf8(self) -> bytes:
        return self._utf8

    def text(self) -> str:
        return self._utf8.decode()

    def lines(self) -> Iterator[str]:
        for block in self.blocks():
            yield from block.split("\n")

    def blocks(self) -> Iterator[str]:
        """Streams runs of whole lines, each run without its last newline."""
        rest, skipping = b"", False
        for chunk in self._as_utf8(self._chunks(_CHUNK_BYTES)):
            if skipping:
                if (end := chunk.find(b"\n")) < 0:
                    continue
                chunk, skipping = chunk[end:], False
            cut = chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r", 0, -1) + 1
            if cut:
                yield decode(rest + chunk[:cut]).removesuffix("\n")
                rest = chunk[cut:]
            elif len(rest := rest + chunk) > limits.MAX_LINE_BYTES:
                self._note(f"skipped a line longer than {limits.size_text(limits.MAX_LINE_BYTES)}")
                rest, skipping = b"", True
        if rest:
            yield decode(rest).removesuffix("\n")

    def json(self) -> Any:
        if isinstance(self._json, InputError):
            raise self._json
        return self._json

    @cached_property
    def _json(self) -> Any:
        data = self._utf8
        found = _JSON_START.search(data, 0, _HEAD_BYTES)
        start = found.start() if found else 0
        try:
            return orjson.loads(memoryview(data)[start:])
        except orjson.JSONDecodeError as error:
            if "depth limit" in error.msg or "recursion" in error.msg:
                return LimitError("JSON is nested more than 1,024 deep", self.origin.file)
            failure = InputError(
                f"not valid JSON: {error.msg}",
                self.origin.file,
                data.count(b"\n", 0, start) + error.lineno,
            )
        # The standard parser also takes NaN, and stops before a prompt below the JSON.
        text = data[start:].decode().strip()
        try:
            value, end = json.JSONDecoder().raw_decode(text)
        except (ValueError, RecursionError):
            return failure
        is_whole = found and not _JSON_START.search(text[end : end + _HEAD_BYTES].encode())
        return value if is_whole else failure

    @cached_property
    def start(self) -> bytes:
        start = b""
        for chunk in self._chunks(_HEAD_BYTES):
            start += chunk
            if len(start) >= _HEAD_BYTES:
                break
        return start[:_HEAD_BYTES]

    @cached_property
    def _raw(self) -> bytes:
        self._check_size(self._size, self._max_bytes)
        return b"".join(self._chunks(max(self._size, _CHUNK_BYTES), self._max_bytes))

    @cached_property
    def _utf8(self) -> bytes:
        data = b"".join(self._as_utf8(iter([self._raw])))
        if data.isascii() and b"\r" not in data and b"\x1b" not in data:
            return data
        text = decode(data)
        if (damaged := text.find("\ufffd")) >= 0 and "\ufffd".encode() not in data:
            line = text.count("\n", 0, damaged) + 1
            cause = f"has bytes that are not {self.encoding}; save it as UTF-8"
            self.problems.append(Problem(self.origin.file, cause, line))
        return text.encode()

    def _chunks(self, size: int, limit: int = limits.MAX_LOG_BYTES) -> Iterator[bytes]:
        try:
            with self._open() as stream:
                is_zipped = stream.read(2) == _GZIP
                stream.seek(0)
                if is_zipped:
                    yield from self._unzipped(stream, limit)
                else:
                    self._check_size(self._size, limit)
                    yield from iter(lambda: stream.read(size), b"")
        except OSError as error:
            raise InputError(error.strerror or str(error), self.origin.file) from error

    def _unzipped(self, stream: IO[bytes], limit: int) -> Iterator[bytes]:
        total = 0
        try:
            with closing(gzip.GzipFile(fileobj=stream)) as unzipped:
                while chunk := unzipped.read1(_CHUNK_BYTES):
                    total += len(chunk)
                    self._check_size(total, limit)
                    if total > limits.most_unzipped(stream.tell()):
                        most = f"{limits.MAX_EXPANSION} times its size"
                        raise LimitError(
                            f"unpacks to more than the limit of {most}", self.origin.file
                        )
                    # Unpacking all that the limit allows would take long, and fill the memory.
                    expected = total * self._size // stream.tell()
                    if total > limits.EXPANSION_ALLOWANCE and expected > 1.5 * limit:
                        self._check_size(expected, limit)
                    yield chunk
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            if not total:
                raise InputError("the gzip data is damaged", self.origin.file) from error
            self._note("the gzip data is cut short or damaged; what came before was read")

    def _as_utf8(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        self._was_decoded = True
        if self.encoding == UTF8:
            return chunks
        return map(str.encode, codecs.iterdecode(chunks, self.encoding, "replace"))

    def _check_size(self, size: int, limit: int) -> None:
        if size > limit:
            cause = f"holds more than the limit of {limits.size_text(limit)}"
            raise LimitError(cause, self.origin.file)

    def _note(self, cause: str) -> None:
        if (problem := Problem(self.origin.file, cause)) not in self.problems:
            self.problems.append(problem)


def document_from_bytes(
    data: bytes, origin: Origin, max_bytes: int = limits.MAX_DOCUMENT_BYTES
) -> StoredDocument:
    return StoredDocument(lambda: io.BytesIO(data), len(data), origin, max_bytes)


def document_from_path(path: Path, origin: Origin | None = None) -> StoredDocument:
    origin = origin or Origin(str(path))
    try:
        if path.is_fifo():  # /dev/stdin and <(command) can be read only once
            with path.open("rb") as pipe:
                return document_from_bytes(pipe.read(limits.MAX_DOCUMENT_BYTES + 1), origin)
        size = path.stat().st_size
    except OSError as error:
        raise InputError(error.strerror or str(error), origin.file) from error
    return StoredDocument(lambda: path.open("rb"), size, origin)
