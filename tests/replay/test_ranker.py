"""What must hold of the features and the weights, whatever they were fitted to."""

from dataclasses import replace
from pathlib import Path

import pytest

from graphsvc.diagnosis.diagnose import diagnose
from graphsvc.diagnosis.features.features import Answer, Features
from graphsvc.diagnosis.ranker import BY_HAND, COLUMNS, RANKER, Ranker
from graphsvc.diagnosis.recording import SUFFIX, replay
from graphsvc.diagnosis.refit import refit
from graphsvc.faults.catalogue import CATALOGUE
from graphsvc.model.errors import InputError

CASES = Path(__file__).parent / "cases"
HARDWARE = [fault for fault in CATALOGUE.values() if fault.blame == "hardware"]
TRUSTS_TIMING = Ranker({**RANKER.weights, "timing_fits": 50.0})


class AnyAnswer:
    """The recorded walks, and no rows for those that another verdict would have needed."""

    def __init__(self, recorded, changed=lambda name, rows: rows):
        self.recorded, self.changed = recorded, changed

    def read(self, name, **parameters):
        try:
            return self.changed(name, self.recorded.read(name, **parameters))
        except InputError:
            return []


class TimedRanks:
    def __init__(self, recorded):
        self.recorded = recorded

    def times_each_rank(self, job):
        return True

    def __getattr__(self, name):
        return getattr(self.recorded, name)


def recorded(variant, test="each_fault_is_named_among_decoys"):
    case, _ = replay(CASES / f"{test}-{variant}{SUFFIX}")
    return replace(case, graph=AnyAnswer(case.graph), readings=TimedRanks(case.readings))


@pytest.mark.parametrize("fault", HARDWARE, ids=lambda fault: fault.name)
@pytest.mark.parametrize("ranker", [RANKER, TRUSTS_TIMING], ids=["shipped", "trusts timing"])
def test_coincidence_alone_never_names_hardware(fault, ranker):
    perfect_timing = Features(timing=Answer(1.0), exposure=Answer(1.0), chance=-1.5)

    score = ranker.score(fault, perfect_timing)

    assert score.odds < 0
    assert score.doubt.startswith("only its timing fits")


@pytest.mark.parametrize("variant", ["pcie", "nvlink_errors"])
@pytest.mark.parametrize("could_cost", [None, 0.0], ids=["size unknown", "a dozen errors"])
def test_errors_at_the_onset_with_no_symptom_and_no_size_are_not_blamed(variant, could_cost):
    case = recorded(variant)
    (cause,) = [each for each in diagnose(case).report.incidents if each.blame == "hardware"]
    findings = [
        each.knowing(could_cost=could_cost) if each.kind == cause.kind else each
        for each in case.findings
        if each.kind != "slow_rank"
    ]

    report = diagnose(replace(case, findings=findings), {(cause.root, cause.kind)}).report

    assert [each.kind for each in report.incidents if each.jobs == cause.jobs] == ["unexplained"]
    assert cause.root in [warning.root for warning in report.warnings]


def test_a_gpu_that_is_4_percent_late_does_not_explain_a_loss_of_60():
    case = recorded("gpu_thermal", "shared_cause_reaches_every_kind_of_part")
    cause = diagnose(case).report.incidents[0]
    findings = [f.knowing(costs=0.04) if f.facts.costs else f for f in case.findings]
    findings = [f.knowing(leads=0.04) if f.facts.leads else f for f in findings]
    slow = case.standings[cause.jobs[0]]
    slower = replace(slow, health=replace(slow.health, slowdown=2.5))
    case = replace(case, findings=findings, standings={**case.standings, cause.jobs[0]: slower})

    (incident,) = diagnose(case).report.incidents

    assert incident.kind == "unexplained"
    why_not = {each.root: each.why_not for each in incident.alternatives}
    assert why_not[cause.root] == "it could cost 4% of the job's time, and 60% is lost"


def test_each_healthy_job_on_a_part_speaks_against_it():
    case = recorded("uplink_errors")
    cause = diagnose(case).report.incidents[0]
    harmed = case.standings[cause.jobs[0]]

    def confidence(count):
        healthy = {
            job: replace(
                harmed,
                placed=replace(harmed.placed, id=job, ranks=[], gpus=[], hosts=[]),
                health=replace(harmed.health, id=job, state="healthy", slowdown=1.0, since=None),
            )
            for job in (f"healthy-{number}" for number in range(count))
        }

        def sharing(name, rows):
            if name != "walk/cable_exposure":
                return rows
            return rows + [row | {"job": job} for row in rows for job in healthy]

        graph = AnyAnswer(case.graph, sharing)
        shared = replace(case, graph=graph, standings={**case.standings, **healthy})
        incidents = diagnose(shared).report.incidents
        return sum(each.confidence for each in incidents if each.root == cause.root)

    assert confidence(0) > confidence(15) > confidence(100) == 0


def test_the_shipped_weights_are_those_that_the_recorded_cases_give():
    fitted = refit(
        [replay(path) for path in sorted(CASES.rglob(f"*{SUFFIX}")) if "not-ours" not in path.parts]
    )

    assert fitted.weights == pytest.approx(RANKER.weights, abs=0.3)


def test_labels_that_defy_physics_turn_no_sign():
    case = recorded("gpu_thermal", "shared_cause_reaches_every_kind_of_part")

    fitted = refit([(case, [])] * 400)

    assert fitted.weights["symptom_present"] < BY_HAND.weights["symptom_present"] / 2
    assert all(fitted.weights[name] * column.by_hand >= 0 for name, column in COLUMNS.items())


def test_back_pressure_on_another_rail_leaves_an_unseen_cable_no_candidate():
    case = recorded("missing-counter", "hard_faults_are_named")

    def on_another_rail(name, rows):
        senders = {"sending_up": ["nic/n0001/other"], "sending_down": ["nic/n0001/other"]}
        return [row | senders for row in rows] if name == "walk/cable_exposure" else rows

    case = replace(case, graph=AnyAnswer(case.graph, on_another_rail))

    assert [each.kind for each in diagnose(case).report.incidents] == ["unexplained"]
