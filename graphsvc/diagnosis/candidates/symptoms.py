"""Gives each candidate the late, starved or stopped ranks that it would account for."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from graphsvc.diagnosis.candidates.candidate import SURE, Candidate
from graphsvc.diagnosis.candidates.layout import Layout
from graphsvc.diagnosis.case import Case
from graphsvc.faults.spec import Symptom
from graphsvc.model import names
from graphsvc.model.findings import Finding

_MOST_OF_A_HOST = 4  # GPUs


class Symptoms:
    def __init__(self, case: Case, layout: Layout) -> None:
        self._catalogue, self._layout = case.catalogue, layout
        self._within: dict[str, list[Finding]] = defaultdict(list)  # by each part that holds them
        self._slow_stages: list[Finding] = []
        self._testimony: dict[str, list[Finding]] = defaultdict(list)  # by job
        for finding in case.causes:
            if finding.facts.testified:
                self._testimony[finding.facts.job or names.job_of(finding.part)].append(finding)
            if self._symptom(finding) is Symptom.SLOW_STAGE:
                self._slow_stages.append(finding)
            elif self._symptom(finding) or self._blames_hardware(finding):
                for part in self._holders(finding):
                    self._within[part].append(finding)

    def attach(self, candidate: Candidate) -> Candidate:
        wanted = {*candidate.fault.causes, *([Symptom.STOPPED_RANK] * candidate.can_stop)}
        if candidate.root.startswith("job/"):
            # What a whole job does by design is no reason for one rank to be late.
            wanted.discard(Symptom.LATE_RANK)
        if candidate.root.startswith("gpu/") and self._was_always_late_with_its_host(candidate):
            wanted.discard(Symptom.LATE_RANK)
        here = self._found_in(self._reach(candidate), candidate.findings)
        symptoms = [finding for finding in here if self._symptom(finding) in wanted]
        if Symptom.SLOW_STAGE in wanted:
            symptoms += [each for each in self._slow_stages if self._runs_stage(candidate, each)]
        nearby = self._stopped_nearby(candidate, symptoms)
        nearby += [each for each in self._surfacings(candidate) if each not in symptoms + nearby]
        return replace(candidate, symptoms=symptoms, nearby=nearby)

    def _was_always_late_with_its_host(self, candidate: Candidate) -> bool:
        """One GPU's old trouble does not explain that. The host may just have other work."""
        in_host = self._within.get(names.host(names.owner_of(candidate.root)), ())
        late = {f.part for f in in_host if f.facts.leads is not None and not f.onset_seen}
        return len(late) >= _MOST_OF_A_HOST and not any(f.onset_seen for f in candidate.findings)

    def _surfacings(self, candidate: Candidate) -> list[Finding]:
        """What the job's log made of a fault that its host's files show."""
        if not candidate.tied:
            return []
        fault, host = candidate.fault, self._layout.host_of(candidate.root)
        signs, score = {fault.name, *fault.surfaces_as}, max(f.score for f in candidate.findings)
        # With no rank known to run there, any rank that went missing may be its own.
        anywhere = fault.of_the_network or (score >= SURE and not self._layout.ranks_on_host[host])
        return [
            finding
            for job in candidate.jobs
            for finding in self._testimony[job]
            if (finding.kind in signs or self._catalogue[finding.kind].blame == "unknown")
            and finding not in candidate.findings
            and (anywhere or self._layout.host_of(finding.part) in ("", host))
        ]

    def _symptom(self, finding: Finding) -> Symptom | None:
        return self._catalogue[finding.kind].is_symptom

    def _blames_hardware(self, finding: Finding) -> bool:
        fault = self._catalogue[finding.kind]
        return finding.facts.testified and fault.blame == "hardware" and not fault.corrupts

    def _holders(self, finding: Finding) -> set[str]:
        part, job = self._layout.gpu_of(finding.part), names.job_of(finding.part)
        host = self._layout.host_of(part)
        return {part, names.host(host) if host else part, names.job(job) if job else part}

    def _found_in(self, parts: Iterable[str], but: Iterable[Finding]) -> list[Finding]:
        found = {each.key: each for part in parts for each in self._within.get(part, ())}
        for finding in but if found else ():
            found.pop(finding.key, None)
        return list(found.values())

    def _reach(self, candidate: Candidate) -> list[str]:
        parts = [candidate.root, *candidate.members]
        match names.kind_of(candidate.root):
            case "disk":
                return [names.host(names.owner_of(candidate.root))]
            case "storage":
                return parts + [names.job(job) for job in candidate.jobs]
            case "rack":
                # Hosts without telemetry show no low clock, but their ranks are late all the same.
                ranks = [names.rank(j, rank) for j, e in candidate.jobs.items() for rank in e.ranks]
                hosts = map(self._layout.host_of, (*candidate.members, *ranks))
                return parts + [names.host(host) for host in dict.fromkeys(hosts)]
        return parts

    def _runs_stage(self, candidate: Candidate, finding: Finding) -> bool:
        """A stage that runs on slowed GPUs looks as if it had been given more work."""
        stage = self._layout.stage_of(names.job_of(finding.part), finding.facts.rank or 0)
        return len(stage.intersection([candidate.root, *candidate.members])) >= len(stage) / 2 > 0

    def _stopped_nearby(self, candidate: Candidate, symptoms: list[Finding]) -> list[Finding]:
        """A host knows which of its parts failed. The job's log knows only roughly where."""
        told_by_its_host = not all(finding.facts.testified for finding in candidate.findings)
        if not (candidate.can_stop and told_by_its_host and candidate.fault.blame == "hardware"):
            return []
        ends = [end for cable in candidate.cables for end in (cable.end, cable.far)]
        hosts = set(map(self._layout.host_of, (candidate.root, *candidate.members, *ends)))
        known = [*candidate.findings, *symptoms]
        in_hosts = self._found_in(map(names.host, sorted(hosts - {""})), known)
        in_jobs = self._found_in(map(names.job, candidate.jobs), known)
        nowhere = [finding for finding in in_jobs if not self._layout.host_of(finding.part)]
        return [
            finding
            for finding in in_hosts + nowhere
            if self._symptom(finding) is Symptom.STOPPED_RANK or self._blames_hardware(finding)
        ]
