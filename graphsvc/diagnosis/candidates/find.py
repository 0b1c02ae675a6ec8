"""The first stage of a diagnosis: from findings and walks to candidates."""

from graphsvc.diagnosis.candidates.candidate import Candidate
from graphsvc.diagnosis.candidates.corroboration import corroborated
from graphsvc.diagnosis.candidates.fabric import fabric_candidates
from graphsvc.diagnosis.candidates.hosts import host_candidates
from graphsvc.diagnosis.candidates.layout import Layout
from graphsvc.diagnosis.candidates.pressure import Pressure
from graphsvc.diagnosis.candidates.symptoms import Symptoms
from graphsvc.diagnosis.case import Case
from graphsvc.model import names
from graphsvc.model.findings import Finding


def find_candidates(case: Case, layout: Layout, pressure: Pressure) -> list[Candidate]:
    def on_a_cable(finding: Finding) -> bool:
        is_an_end = names.kind_of(finding.part) in ("nic", "port")
        sits_there = "link" in case.catalogue[finding.kind].sits_on
        uncabled = finding.facts.job and not case.walks.cables_of([finding.part])
        return is_an_end and sits_there and not (finding.facts.testified or uncabled)

    found = fabric_candidates(case, [each for each in case.causes if on_a_cable(each)], pressure)
    found += host_candidates(case, [each for each in case.causes if not on_a_cable(each)], layout)
    symptoms = Symptoms(case, layout)
    return [corroborated(symptoms.attach(candidate), case) for candidate in found]
