"""Files as people have them give the clean result; damaged ones raise only our own error."""

import contextlib
import json
import pickle
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphsvc.model.errors import InputError
from graphsvc.model.records import PartRef
from support import FIXTURES
from support.job_files import fixture, read, rows

NAMES = sorted(path.name for path in (FIXTURES / "jobs").iterdir())
CONTENTS = {name: fixture(name).encode() for name in NAMES}
CONTENTS["pickle"] = pickle.dumps(json.loads(fixture("flight-recorder.json")), 2)
ODD = [b"", b"-1", b"0", b"9" * 30, b"1e999", b"NaN", b"null", b"[]", b"{}", b'""', b"\n", b"\xff"]
few = settings(max_examples=20, derandomize=True, deadline=None, database=None)


def meaning(records):
    events = [(event.kind, event.part, event.time) for event in records.events]
    return records.jobs, records.ranks, records.channels, records.collectives, events, rows(records)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", NAMES)
def test_windows_files_below_a_prompt(name, encoding):
    text = f"me@login:~$ cat it\n{fixture(name)}".replace("\n", "\r\n")
    assert meaning(read(text.encode(encoding))) == meaning(read(fixture(name)))


@pytest.mark.parametrize("prefix", [" 0: ", "[1,0]<stdout>:", "[default0]:", "n1: ", "\x1b[32m"])
@pytest.mark.parametrize("name", ["nccl.log", "megatron.log", "frameworks.log"])
def test_launcher_prefixes(name, prefix):
    text = "".join(prefix + line for line in fixture(name).splitlines(keepends=True))
    prefixed = read(text)
    for event in prefixed.events:  # a label also says whose error it is
        event.part = PartRef("job", "7") if event.kind == "rank_error" else event.part
    assert meaning(prefixed) == meaning(read(fixture(name)))


@pytest.mark.parametrize("name", CONTENTS)
@few
@given(data=st.data())
def test_damage_raises_only_our_error(name, data):
    pieces = re.split(rb'("[^"\n]*"|[\w.]+)', CONTENTS[name])
    places = st.integers(0, len(pieces) - 1)
    for place in data.draw(st.lists(places, min_size=1, max_size=4)):
        pieces[place] = data.draw(st.sampled_from(ODD) | st.binary(max_size=4))
    with contextlib.suppress(InputError):
        records = read(b"".join(pieces[: data.draw(st.none() | places)]), rank=3)
        assert all(rank.rank >= 0 for rank in records.ranks)
