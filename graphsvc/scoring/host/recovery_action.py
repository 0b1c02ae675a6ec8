"""Xid 154, in which the driver says what a GPU needs after an error."""

import re

from graphsvc.faults.gpu import GPU_FAILURE
from graphsvc.faults.xids import RECOVERY_ACTION
from graphsvc.model.findings import Event, Finding
from graphsvc.model.messages import Phrase

_ASKED = Phrase("driver_asks", "the driver asks for: {action}", "驱动要求：{action}")
_ACTION = re.compile(r" to 0x0*[1-9a-f]\w* \(([^()]{1,60})\)")  # 0x0 withdraws it


def with_recovery_actions(found: list[Finding], events: list[Event], now: float) -> list[Finding]:
    """The driver's last word on a GPU goes with its other findings, or else warns alone."""
    asked = (each for each in events if (each.kind, each.code) == ("xid", RECOVERY_ACTION))
    last = {event.part: event for event in sorted(asked, key=lambda event: event.time or 0)}
    texts = {
        part: _ASKED(action=named[1])
        for part, event in last.items()
        if (named := _ACTION.search(event.text))
    }
    alone = sorted(texts.keys() - {each.part for each in found})
    return [
        each.knowing(remarks=(*each.facts.remarks, texts[each.part]))
        if each.part in texts
        else each
        for each in found
    ] + [
        Finding(
            part,
            "xid_154",
            "trend",
            last[part].time or now,
            texts[part],
            0.5,
            kind=GPU_FAILURE.name,
        )
        for part in alone
    ]
