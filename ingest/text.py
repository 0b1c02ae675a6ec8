"""Turns bytes, however an editor or a terminal left them, into plain text."""

import codecs
import re

_ANSI = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\([A-Z0-9])?")
_STRAY_BYTES = re.compile("[\udc80-\udcff]+")
_LINE_END = re.compile(r"\r{1,3}\n|\r")


def wide_encoding(start: bytes) -> str | None:
    """The codec of UTF-16 or UTF-32 text, with or without a BOM, from its first bytes."""
    if start.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    even, odd = start[:512:2], start[1:512:2]
    for codec, high, low in (("utf-16-le", odd, even), ("utf-16-be", even, odd)):
        if high and high.count(0) > 0.8 * len(high) and 0 not in low:
            return codec
    return None


def decode(data: bytes) -> str:
    """Clean text from UTF-8. Bytes that are not UTF-8 are read as Windows' Latin-1."""
    try:
        text = data.decode()
    except UnicodeDecodeError:
        text = _STRAY_BYTES.sub(_as_latin, data.decode(errors="surrogateescape"))
    return clean(text)


def clean(text: str) -> str:
    if "\r" in text:
        text = text.replace("\r\n", "\n") if "\r\r" not in text else text
        text = _LINE_END.sub("\n", text) if "\r" in text else text
    if "\x1b" in text:
        text = _ANSI.sub("", text)
    if not text.isascii():
        text = text.replace("\ufeff", "").replace("\xa0", " ")
    return text


def _as_latin(stray: re.Match[str]) -> str:
    return stray[0].encode(errors="surrogateescape").decode("cp1252", errors="replace")
