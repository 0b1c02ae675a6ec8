"""ECN marks, congestion notices and discards are symptoms: they make no verdict alone."""

import pytest

from graphsvc.scoring.score import score
from support.samples import observed

USUAL = {"ecn_marks": 2000.0, "slowdown_requests": 300.0, "discards": 0.0}


def ports(usual, odd):
    return {str(port): [usual] * 40 for port in range(15)} | {"odd": odd}


@pytest.mark.parametrize(("signal", "usual"), USUAL.items())
def test_a_lasting_rise_is_a_symptom_that_blames_nothing(signal, usual):
    seen = observed(**{signal: ports(usual, [usual] * 25 + [30 * usual + 50] * 15)})
    (finding,) = score(seen).findings
    assert (finding.key, finding.role, finding.kind) == (("port/leaf/odd", signal), "symptom", "")
    assert finding.since == seen.onset_time(25)


@pytest.mark.parametrize(("signal", "usual"), USUAL.items())
def test_the_usual_level_and_one_burst_are_nothing(signal, usual):
    burst = [usual] * 30 + [30 * usual + 50] + [usual] * 9
    assert score(observed(**{signal: ports(usual, burst)})).findings == []


@pytest.mark.parametrize("signal", USUAL)
def test_a_trickle_on_a_silent_fabric_is_nothing(signal):
    assert score(observed(**{signal: ports(0.0, [0.0] * 25 + [0.1] * 15)})).findings == []
