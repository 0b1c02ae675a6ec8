import ast
import copy
import json
import pickle
import re
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from string import Formatter

import numpy as np
import pytest

from graphsvc.faults.catalogue import CATALOGUE
from graphsvc.model.findings import Finding, FindingFacts
from graphsvc.model.messages import Phrase, clauses, messages_of, say, sentences, with_messages
from graphsvc.model.signals import SIGNALS

ROOT = Path(__file__).parents[2]
HAN = re.compile(r"[\u4e00-\u9fff]")
FELL = Phrase("fell", "{what} fell to {now:.0f}", "{what}降至 {now:.0f}")
CLOCK = SIGNALS["clock"].title


def fields_of(wording):
    return {name for _, name, _, _ in Formatter().parse(wording) if name is not None}


@pytest.fixture(scope="module")
def phrases():
    """Those written out in the source, wherever they stand, and those of the declarations."""
    found = [signal.title.phrase for signal in SIGNALS.values()]
    for path in {
        p.resolve() for top in ("graphsvc", "ingest") for p in ROOT.glob(f"{top}/**/*.py")
    }:
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            is_phrase = isinstance(node, ast.Call) and getattr(node.func, "id", "") == "Phrase"
            if is_phrase and all(isinstance(each, ast.Constant) for each in node.args):
                found.append(Phrase(*(each.value for each in node.args)))
    for name, fault in CATALOGUE.items():
        for what in ("verdict", "action", "confirm"):
            found.append(Phrase(f"{name}.{what}", *getattr(fault, what)))
    return found


def test_every_phrase_has_the_same_fields_in_both_languages(phrases):
    assert len(phrases) > 200
    assert [each.id for each in phrases if fields_of(each.en) != fields_of(each.zh)] == []


def test_every_phrase_has_an_id_of_its_own(phrases):
    assert [id_ for id_, count in Counter(each.id for each in phrases).items() if count > 1] == []


def test_no_sentence_is_left_in_english(phrases):
    wordy = [each for each in phrases if len(re.sub(r"\{.*?\}", "", each.en).split()) > 3]
    assert [each.id for each in wordy if not HAN.search(each.zh)] == []


@pytest.mark.parametrize("fault", CATALOGUE)
def test_a_declaration_needs_only_what_every_incident_has(fault):
    for what in ("verdict", "action", "confirm"):
        message = CATALOGUE[fault].says(what, place="P", host="H", port="O", job="J")
        assert "{place}" not in message + say(message, "zh")


@pytest.mark.parametrize(
    ("field", "value", "english", "chinese"),
    [
        ("{x:place}", "gpu/n012/3", "GPU 3 of n012", "n012 的 GPU 3"),
        ("{x:place}", "link/a--b", "the cable between a and b", "a 与 b 之间的线缆"),
        ("{x:place}", "rack/r1", "rack r1", "机柜 r1"),
        ("{x:duration}", 600.0, "10 min", "10 分钟"),
        ("{x:clock}", 3661.0, "01:01:01", "01:01:01"),
        ("{x:rounded}", 12_345.0, "12,000", "12,000"),
        ("{x:, }", (CLOCK, "b"), "core clock, b", "核心频率, b"),
        ("{x}", "a log's {x} and {0}", "a log's {x} and {0}", "a log's {x} and {0}"),
    ],
)
def test_a_field_is_put_into_each_language(field, value, english, chinese):
    message = Phrase("one", field, field)(x=value)
    assert (message, say(message, "en"), say(message, "zh")) == (english, english, chinese)


def test_joined_messages_keep_their_languages_and_skip_what_is_empty():
    fell = FELL(what=CLOCK, now=900)
    assert clauses([fell, "", "Xid 79"]) == "core clock fell to 900; Xid 79"
    assert say(clauses([fell, "", "Xid 79"]), "zh") == "核心频率降至 900；Xid 79"
    assert sentences(["", fell]) is fell
    assert clauses([""]) == ""


def test_a_message_survives_workers_and_copies():
    message = FELL(what=CLOCK, now=900)
    for same in (pickle.loads(pickle.dumps(message)), copy.copy(message), copy.deepcopy(message)):
        assert (same, say(same, "zh")) == (message, "核心频率降至 900")


def test_messages_are_stored_beside_the_english_and_restored():
    text, remark = FELL(what=CLOCK, now=np.float32(900)), FELL(what="n1", now=np.int64(3))
    facts = FindingFacts(remarks=(clauses([remark, text]), "a line of a log"))
    finding = Finding("gpu/a/0", "clock", "cause", 1.0, text, 0.9, facts=facts)
    plain, stored = json.loads(json.dumps([asdict(finding), messages_of(finding)]))
    english = Finding(**plain | {"facts": FindingFacts.of(plain["facts"])})
    assert say(english.text, "zh") == "core clock fell to 900"

    restored = with_messages(english, stored)
    assert restored == finding
    assert say(restored.text, "zh") == "核心频率降至 900"
    remarks = [say(each, "zh") for each in restored.facts.remarks]
    assert remarks == ["n1降至 3；核心频率降至 900", "a line of a log"]
