"""Results of `dcgmi diag`: the faults that its failures show, and those that its passes clear."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from graphsvc.faults.checks import CLEARED_BY_DIAG, CLEARED_BY_WHOLE_HOST, shown_by_diag
from graphsvc.faults.setup import CONFIG
from graphsvc.model import names
from graphsvc.model.findings import Event, Finding, FindingFacts
from graphsvc.model.messages import Phrase
from graphsvc.scoring.host.witnesses import data_start
from graphsvc.scoring.job.health import JobStanding
from graphsvc.scoring.observations import Observations
from graphsvc.scoring.quotes import quoted

_FULL_HOST = 8
_FAILED = Phrase("diag_failed", "dcgmi diag says: {result}", "dcgmi diag 的结果：{result}")


def passed(part: str, result: Event, faults: Sequence[str]) -> Event:
    time = result.time if "dated" in result.facts else None
    return Event("test_passed", part, time, text=result.text, facts={"covers": ",".join(faults)})


def diag_passes(seen: Observations) -> Iterator[Event]:
    """A table that says `All` does not say which, so it counts only if no GPU was left out."""
    runs: dict[tuple[str, float | None, object], list[Event]] = defaultdict(list)
    for event in seen.events:
        if event.kind == "diag_passed":
            runs[names.owner_of(event.part), event.time, event.facts["file"]].append(event)
    series = seen.series("temperature") if runs else None
    for (host, *_), events in runs.items():
        known = sum(names.owner_of(part) == host for part in series.parts) if series else 0
        by_part = {event.part: set(str(event.facts["tests"]).split(",")) for event in events}
        tested, whole = int(events[0].facts["gpus"]), names.host(host)
        of_all = by_part.pop(whole, None)
        # No server has seven GPUs, and where one has gone, the next has taken its index.
        is_whole = tested >= (known or _FULL_HOST) and (tested == 1 or tested % 2 == 0)
        if is_whole:
            if of_all:
                by_part = {names.gpu(host, index): of_all for index in range(tested)}
            if len(by_part) == tested:
                by_part[whole] = set.intersection(*by_part.values())
        for part, tests in by_part.items():
            faults = [fault for fault, needed in CLEARED_BY_DIAG.items() if needed <= tests]
            faults = [fault for fault in faults if is_whole or fault not in CLEARED_BY_WHOLE_HOST]
            yield passed(part, events[0], faults)


def score_gpu_tests(seen: Observations, _: Sequence[JobStanding]) -> list[Finding]:
    failures = [event for event in seen.events if event.kind == "diag_failed"]
    passes = list(diag_passes(seen)) if failures else []
    found = {}
    for event in sorted(failures, key=lambda each: each.time or 0):
        shown = shown_by_diag(str(event.facts["test"]), event.text)
        if event.time and any(
            each.part == event.part
            and (each.time or 0) > event.time
            and (not shown or shown in str(each.facts["covers"]).split(","))
            for each in passes
        ):
            continue
        is_sure = bool(shown) and event.facts["status"] == "Fail"
        finding = Finding(
            event.part,
            f"{'diag_failed' if is_sure else 'diag_warned'}.{shown or CONFIG.name}",
            "trend",
            event.time or data_start(seen),
            _FAILED(result=event.text),
            0.9 if is_sure else 0.5,
            shown or CONFIG.name,
            onset_seen=False,
            facts=FindingFacts(
                last=event.time, untimed=not event.time, reported=True, remarks=(quoted(event),)
            ),
        )
        found[finding.key] = finding
    return list(found.values())
