"""Marks the assistant's answers to a file of labelled questions."""

import re
import tomllib
from pathlib import Path

from graphsvc.assistant.ask import ask
from support.troubled_cluster import ROOTS

_CHINESE = re.compile(r"[\u4e00-\u9fff]")


def labelled(path: Path) -> list[dict]:
    return tomllib.loads(path.read_text("utf-8"))["questions"]


def mistakes(views, question: dict) -> list[str]:
    answer = ask(views, question["ask"])
    roots = {incident.root for incident in answer.incidents}
    told = "\n".join([answer.answer, *answer.steps])
    found = [f"does not say {text!r}" for text in question["says"] if text not in told]
    if answer.topic != question["topic"]:
        found.append(f"takes the topic to be {answer.topic!r}")
    if roots != {ROOTS[name] for name in question["roots"]}:
        found.append(f"rests on {sorted(roots)}")
    if bool(_CHINESE.search(answer.answer)) != bool(_CHINESE.search(question["ask"])):
        found.append("is in the wrong language")
    return found
