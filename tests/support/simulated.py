"""Simulated incidents, written in the real formats and diagnosed from those files."""

from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from graphsvc.model.report import Report
from graphsvc.service.assess import assess
from graphsvc.service.flow import Flow
from graphsvc.service.snapshot import diagnose_paths
from graphsvc.sim import JobSpec, Scenario, Truth, write_incident
from support.true_evidence import assert_evidence_is_true


def two_jobs(*faults, fabric="ib", logs=True, **more):
    """Job 1 spans two groups of leaves; job 2 stays inside one. One host is idle."""
    jobs = [JobSpec("1", 96, logs=logs, step_records=logs), JobSpec("2", 24, 0.9)]
    return Scenario(128, fabric, faults=faults, jobs=jobs, **{"seed": 3, **more})


@dataclass
class Case:
    truth: Truth
    report: Report
    flow: Flow

    @property
    def verdicts(self):
        """Sorted kinds, each with "right" if its root and jobs are those of a true cause."""
        return sorted((each.kind, self._judge(each)) for each in self.report.incidents)

    @property
    def wanted(self):
        return sorted((cause.kind, "right") for cause in self.truth.causes)

    def given(self, seen):
        """The same case, diagnosed from other observations."""
        return replace(self, report=assess(self.flow.database, self.flow.cluster, seen).report)

    def state(self, job):
        return next(each.state for each in self.report.jobs if each.id == job)

    def _judge(self, incident):
        for cause in self.truth.causes:
            named = any(fnmatchcase(incident.root, root) for root in cause.roots)
            if named and incident.blame == cause.blame and set(incident.jobs) & set(cause.jobs):
                return "right"
        return incident.root


def diagnose_scenario(scenario, folder, database, cluster, until=None, edits=()):
    truth = write_incident(scenario, folder / "incident", until=until)
    for edit in edits:
        edit(folder / "incident")
    diagnosed = diagnose_paths([folder / "incident"], database, cluster=cluster)
    assert_evidence_is_true(diagnosed.report, diagnosed.tick.assessment)
    return Case(truth, diagnosed.report, diagnosed.flow)
