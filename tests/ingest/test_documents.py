"""Files as people have them, and as nobody should."""

import gzip
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphsvc.ingest import limits
from graphsvc.ingest.document import document_from_bytes
from graphsvc.ingest.fabric import sources as fabric
from graphsvc.ingest.hosts import sources as hosts
from graphsvc.ingest.source import Origin
from graphsvc.model.errors import InputError, LimitError
from support import FIXTURES
from support.hardware_files import HARDWARE, fixture_text, meaning, parse_bytes, parse_fixture

NAMES = sorted(path.name for path in HARDWARE.iterdir())
FORMS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 without a bom": lambda text: text.encode("utf-16-be"),
    "latin-1": lambda text: text.encode("latin-1"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "colours": lambda text: "".join(f"\x1b[32m{line}\x1b[0m\n" for line in text.splitlines()),
    "spaces": lambda text: text.expandtabs(),
    "prompt": lambda text: f"[ops@login ~]$ ./collect --all\n{text}",
    "title": lambda text: f"Taken on Monday, after the restart\n\n{text}",
    "no last newline": lambda text: text.rstrip("\n"),
}
SEEDS = sorted(
    path for path in FIXTURES.rglob("*") if path.is_file() and path.stat().st_size < 50_000
)
INSERTS = [
    *(bytes([byte]) for byte in b'\n\0\xff",:;[]{}<> -0'),
    b"9" * 5000,
    b"null",
    "²".encode(),
]


def document(data):
    return document_from_bytes(data, Origin("file"))


@pytest.mark.parametrize("name", NAMES)
def test_every_form_gives_the_clean_result(name):
    clean = meaning(parse_fixture(name, host="n1"))
    for form, change in FORMS.items():
        assert meaning(parse_bytes(change(fixture_text(name)), name, host="n1")) == clean, form


def test_every_hardware_source_has_a_fixture():
    sources = (*fabric.SOURCES, *hosts.SOURCES, *hosts.EMBEDDED_SOURCES, *hosts.LOG_SOURCES)
    assert {source.format for source in sources} <= {parse_fixture(name).format for name in NAMES}


@pytest.mark.parametrize("seed", SEEDS, ids=lambda path: path.name)
@settings(max_examples=12, derandomize=True, database=None, deadline=None)
@given(
    edits=st.lists(
        st.tuples(st.integers(0, 1000), st.integers(0, 40), st.sampled_from([b"", *INSERTS])),
        min_size=1,
        max_size=4,
    )
)
def test_damage_raises_only_our_own_error(seed, edits):
    data = seed.read_bytes()
    for place, length, insert in edits:
        start = len(data) * place // 1000
        data = data[:start] + insert + data[start + length :]
    with suppress(InputError):
        assert parse_bytes(data, seed.name).format


def test_clean_text_is_not_copied():
    data = b"host\nn1\n" * 1000
    assert document(data).utf8() is data


def test_lines_split_at_newlines_only_and_across_chunks():
    lines = ["a\x0cb\u2028é" * 20, ""] * 8000
    assert list(document("\r\n".join([*lines, ""]).encode()).lines()) == lines


def test_a_large_log_keeps_its_line_numbers():
    parsed = parse_bytes("nothing of note here\n" * 80_000 + fixture_text("dmesg.txt"))
    assert [event.line - 80_000 for event in parsed.records.events] == [2, 4, 6, 7]


def test_an_overlong_line_is_skipped_and_reported(monkeypatch):
    monkeypatch.setattr(limits, "MAX_LINE_BYTES", limits.MIB)
    long = document(b"first\n" + b"x" * 3 * limits.MIB + b"\nlast\n")
    assert list(long.lines()) == ["first", "", "last"]
    assert "longer than 1 MiB" in long.problems[0].cause


def test_a_torn_gzip_log_is_read_as_far_as_it_goes():
    noise = "".join(f"line {number}\n" for number in range(5000))
    parsed = parse_bytes(gzip.compress((fixture_text("dmesg.txt") + noise).encode())[:-2000])
    assert parsed.counts["events"] == 4
    assert "cut short" in parsed.records.problems[0].cause


def test_gzip_expansion_is_bounded(monkeypatch):
    monkeypatch.setattr(limits, "EXPANSION_ALLOWANCE", limits.MIB)
    with pytest.raises(LimitError):
        document(gzip.compress(b"\n" * 8 * limits.MIB)).raw()


def test_json_between_prompts_but_not_json_lines():
    assert document(b'[ops@n1 ~]$ cat x\n{"a": 1}\n[ops@n1 ~]$ ').json() == {"a": 1}
    with pytest.raises(InputError, match="file:2: not valid JSON"):
        document(b'{"a": 1}\n{"a": 2}\n').json()
    with pytest.raises(LimitError):
        document(b"[" * 5000 + b"]" * 5000).json()


def test_problems_are_capped():
    problems = parse_bytes("NVRM: Xid (PCI:00\n" * 500).records.problems
    assert len(problems) == limits.MAX_PROBLEMS + 1
