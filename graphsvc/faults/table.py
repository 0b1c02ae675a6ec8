"""Writes `docs/faults.md`: `python -m graphsvc.faults.table docs/faults.md`."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import get_args

from graphsvc.faults.catalogue import CATALOGUE
from graphsvc.faults.spec import ErrorCounter, Fault, Gauge
from graphsvc.model.kinds import Blame
from graphsvc.model.signals import SIGNALS

_INTRODUCTION = """\
# Faults

These are the faults that graphsvc can name. A report gives the fault's `kind` and its `blame`.
A site uses the fault's name to
[switch it off, set its limits or add a log signature](configuration.md#faults).

For example, `gpu_thermal` has the limit `temperature` above 80 °C, and
`limits = { temperature = 85 }` under `[faults.gpu_thermal]` raises it. A reading whose limit is
"none" is compared only with its peers and its past until you set one.

The last column says how far each fault has been tried: on real data, on cases written from a
tool's own wordings, or only in [the simulator](simulator.md). The meaning of each Xid and SXid is
in `graphsvc/faults/xids.py`.

This page is generated from the declarations in `graphsvc/faults/` by
`python -m graphsvc.faults.table docs/faults.md`.
"""
_HEADINGS = {
    "hardware": "Blame: hardware",
    "workload": "Blame: the workload or its set-up",
    "unknown": "Blame: unknown",
}
_COLUMNS = ("name", "kind", "sits on", "shown by", "remedy", "limits", "seen in")
_REMEDIES = {
    "fix": "Fix it first.",
    "restart_without_hosts": "Restart without its hosts.",
    "restart": "Restart as it is.",
    "collect": "Collect more data.",
}
_PARTS = {
    "gpu": "GPU",
    "nic": "NIC",
    "link": "cable",
    "nvlink": "NVLink domain",
    "nvswitch": "NVSwitch",
}


def page() -> str:
    lines = [_INTRODUCTION]
    for blame in get_args(Blame):
        rows = [_COLUMNS, *(_row(each) for each in CATALOGUE.values() if each.blame == blame)]
        header, *body = (f"| {' | '.join(row)} |" for row in rows)
        lines += [f"## {_HEADINGS[blame]}\n", header, "|---" * len(_COLUMNS) + "|", *body, ""]
    return "\n".join(lines)


def signs_of(fault: Fault) -> Iterator[str]:
    if fault.shown_by:
        yield fault.shown_by
    if fault.limited:
        yield ", ".join(SIGNALS[rule.signal].title for rule in fault.limited)
    for log in dict.fromkeys(each.log for each in fault.signatures):
        yield f"a line of the {log} log"
    if fault.signals:
        yield f"a rank that dies of {', '.join(fault.signals)}"
    if fault.inferred_on:
        yield f"back-pressure that ends at the {_PARTS[fault.inferred_on]}"


def _row(fault: Fault) -> tuple[str, ...]:
    return (
        f"`{fault.name}`",
        f"`{fault.kind}`",
        ", ".join(_PARTS.get(part, part) for part in fault.sits_on),
        "; ".join(signs_of(fault)),
        _REMEDIES[fault.remedy],
        "<br>".join(f"`{rule.signal}` {_limit(rule)}" for rule in fault.limited),
        fault.seen_in,
    )


def _limit(rule: ErrorCounter | Gauge) -> str:
    if isinstance(rule, ErrorCounter):
        return f"{rule.limit:g} an hour"
    signal = SIGNALS[rule.signal]
    side = "above" if signal.bad == "high" else "below"
    unit = "" if signal.unit in ("", "ratio", "flag") else f" {signal.unit}"
    if rule.limit is None:
        return f"none ({side}{unit and ', in'}{unit})"
    return f"{side} {rule.limit:g}{unit}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Rewrite the table of faults.")
    parser.add_argument("page", type=Path)
    parser.parse_args().page.write_text(page(), "utf-8")
