"""Checks each sentence of a report against the samples that it speaks of."""

import numpy as np
import pytest

from graphsvc.model.messages import Message

# By phrase, the field that must be the larger and the one that must be the smaller.
_ORDERED = {
    "errors_rose": ("now", "before"),
    "pressure_grew": ("now", "before"),
    "pressure_high": ("now", "before"),
    "speed_fell": ("best", "now"),
    "speed_low": ("best", "now"),
    "activity_fell": ("before", "after"),
    "clock_fell": ("usual", "now"),
    "clock_low": ("usual", "now"),
    "hotter_than_peers": ("now", "peers"),
    "utilization_low": ("expected", "now"),
    "requests_slow": ("took", "usual"),
    "computes_longer": ("own", "peers"),
    "waits_for_input": ("own", "peers"),
    "all_wait_for_input": ("now", "before"),
    "heavy_stage": ("own", "lightest"),
    "too_small": ("lost", "costs"),
}
_DIRECTION = {"errors_rose": 1, "pressure_grew": 1, "clock_fell": -1, "speed_fell": -1}


def assert_evidence_is_true(report, assessment):
    """Returns the ids of the phrases that it checked."""
    findings, checked = {each.key: each for each in assessment.findings}, set()
    for finding in findings.values():
        for message in _nested(finding.text):
            checked |= _check_figures(message) | _check_change(message, finding, assessment.seen)
    for incident in report.incidents:
        standing = assessment.scores.standings[incident.jobs[0]]
        for evidence in incident.evidence:
            for message in _nested(evidence.text):
                checked |= _check_order(
                    message, findings.get((evidence.part, evidence.signal)), standing
                )
        for alternative in incident.alternatives:
            checked |= _check_figures(alternative.why_not)
        _check_size(
            incident,
            findings,
            standing,
            alone=sum(standing.health.id in each.jobs for each in report.incidents) == 1,
        )
    return checked


def _nested(value):
    if isinstance(value, Message):
        yield value
        value = tuple(value.values.values())
    for each in value if isinstance(value, tuple) else ():
        yield from _nested(each)


def _check_figures(message):
    assert message.phrase.id != "busier_than_peers" or 0 < message.values["lead"] < 1000, message
    if message.phrase.id not in _ORDERED:
        return set()
    larger, smaller = (str(message.values[name]) for name in _ORDERED[message.phrase.id])
    assert float(larger.replace(",", "")) > float(smaller.replace(",", "")), message
    assert message.phrase.id != "clock_low" or message.values["usual"] < 3000, message
    return {message.phrase.id}


def _check_change(message, finding, seen):
    """What rose is higher since its onset than before it, in the samples themselves."""
    series = seen.series(finding.signal) if message.phrase.id in _DIRECTION else None
    if series is None or finding.part not in series.row_of:
        return set()
    values, later = series.values[series.row_of[finding.part]], seen.times >= finding.since
    # A GPU's level before its job began is that of an idle one.
    began = max((job.start or 0 for job in seen.jobs if finding.part in job.gpus), default=0)
    began = began if began < finding.since else 0
    busy = seen.matrix("utilization", [finding.part]) if finding.signal == "clock" else None
    if busy is not None:
        values = np.where(busy[0] == 0, np.nan, values)  # an idle GPU's clock says nothing
    sent = seen.matrix("sent_bytes", [finding.part])
    if sent is not None and message.phrase.id == "pressure_grew":
        values = np.where((sent[0] == 0) & (values == 0), np.nan, values)  # nor an idle port's wait
    change = np.nanmean(values[later]) - np.nanmean(values[~later & (seen.times > began)])
    assert np.sign(change) == _DIRECTION[message.phrase.id], (finding.part, message)
    return {message.phrase.id}


def _check_order(message, finding, standing):
    sign = {"when.before": 1, "when.after": -1, "when.as": 0}.get(message.phrase.id)
    if sign is None:
        return set()
    gap = sign * abs(message.values.get("gap", 0))
    assert any(
        onset - finding.since == pytest.approx(gap, abs=1 if sign else 30)
        for onset in standing.onsets
    ), message
    return {message.phrase.id}


def _check_size(incident, findings, standing, alone):
    costs = [findings[key].facts.costs for key in incident.explains if key in findings]
    if alone and any(costs) and standing.health.slowdown:
        assert max(filter(None, costs)) >= (1 - 1 / standing.health.slowdown) / 10, incident.summary
