"""Turns bytes, however an editor or a terminal left them, into plain text."""

import re
import unicodedata

import chardet

UTF8 = "utf-8"
# What editors and spreadsheets save in. A short file would also fit dozens of historic encodings.
_ENCODINGS = (
    *("ascii", UTF8, "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1251", "gb18030", "big5", "cp932", "cp949"),
)
_ANSI = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\([A-Z0-9])?")
_LINE_END = re.compile(r"\r{1,3}\n|\r")


def encoding_of(data: bytes) -> str:
    if data.isascii() and b"\0" not in data:  # Latin letters in UTF-16 have a NUL each
        return UTF8
    found = chardet.detect(data, include_encodings=_ENCODINGS, compat_names=False)["encoding"]
    # ASCII is UTF-8 too, whatever it is called, and the rest of a long file may need that.
    return found if found and decode(data, found) != decode(data) else UTF8


def encoding_remark(encoding: str) -> str:
    return f"is not UTF-8 and was read as {encoding}; if names look wrong, save it as UTF-8"


def decode(data: bytes, encoding: str = UTF8) -> str:
    return clean(data.decode(encoding, "replace"))


def clean(text: str) -> str:
    if "\r" in text:
        text = text.replace("\r\n", "\n") if "\r\r" not in text else text
        text = _LINE_END.sub("\n", text) if "\r" in text else text
    if "\x1b" in text:
        text = _ANSI.sub("", text)
    if not text.isascii():
        text = unicodedata.normalize("NFC", text.replace("\ufeff", "").replace("\xa0", " "))
    return text
