"""Candidates in and around hosts: ranks, GPUs, NICs, disks, and what siblings share."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from graphsvc.diagnosis.candidates.candidate import Candidate
from graphsvc.diagnosis.candidates.layout import Layout
from graphsvc.diagnosis.candidates.lifting import lift
from graphsvc.diagnosis.case import Case
from graphsvc.diagnosis.walks import Exposure
from graphsvc.faults.spec import Fault
from graphsvc.model import names
from graphsvc.model.findings import Finding

Jobs = dict[str, Exposure]


def host_candidates(case: Case, causes: Sequence[Finding], layout: Layout) -> list[Candidate]:
    grouped: dict[tuple[str, str], list[Finding]] = defaultdict(list)
    for finding in causes:
        grouped[_seat(finding, case.catalogue[finding.kind], layout), finding.kind].append(finding)
    found = [Candidate(root, case.catalogue[name], each) for (root, name), each in grouped.items()]
    return _exposed(lift(case, found + _silent_hosts(case, layout), layout), case, layout)


def _seat(finding: Finding, fault: Fault, layout: Layout) -> str:
    """What is found of a rank and what is found of its GPU are one candidate."""
    if fault.blame == "hardware" and "gpu" in fault.sits_on and finding.part.startswith("rank/"):
        # A GPU's own fault is the GPU's, however many ranks share it.
        return layout.place_of(finding.part)[0] or finding.part
    return layout.gpu_of(finding.part)


def _silent_hosts(case: Case, layout: Layout) -> list[Candidate]:
    """All of a host's GPUs that stop reporting may be a dead host, or only a dead exporter."""
    by_host: dict[tuple[str, str], list[Finding]] = defaultdict(list)
    for finding in case.findings:
        if (finding.signal, finding.role) == ("silence", "symptom"):
            by_host[names.owner_of(finding.part), finding.kind].append(finding)
    return [
        Candidate(names.host(host), fault, found, [each.part for each in found], inferred=True)
        for (host, name), found in by_host.items()
        if layout.ranks_on_host[host] and (fault := case.catalogue.get(name))
    ]


def _exposed(candidates: list[Candidate], case: Case, layout: Layout) -> list[Candidate]:
    roots = [each.root for each in candidates if each.root and not names.job_of(each.root)]
    roots += [host for each in candidates for host in each.stands_for]
    nics = {root for root in roots if root.startswith("nic/")}
    known = case.walks.part_exposure(set(roots) - nics) | case.walks.nic_users(nics)
    known |= _through_hosts([root for root in roots if root not in known], case, layout)
    return [_on_its_rank(replace(each, jobs=_jobs(each, known, layout))) for each in candidates]


def _through_hosts(parts: list[str], case: Case, layout: Layout) -> dict[str, Jobs]:
    """Where it is not known which of a host's GPUs a rank uses, it may depend on any of them."""
    unplaced = {
        part: jobs
        for part in parts
        if names.kind_of(part) in ("gpu", "nic")
        and (jobs := layout.jobs_with_unplaced_ranks(names.owner_of(part)))
    }
    on_hosts = case.walks.part_exposure(names.host(names.owner_of(part)) for part in unplaced)
    return {
        part: {
            job: Exposure([*exposure.route, part])
            for job, exposure in on_hosts.get(names.host(names.owner_of(part)), {}).items()
            if job in jobs
        }
        for part, jobs in unplaced.items()
    }


def _jobs(candidate: Candidate, known: dict[str, Jobs], layout: Layout) -> Jobs:
    root = candidate.root
    if not root:
        return {job: Exposure([]) for job in layout.job_ids}
    if root.startswith("rank/"):
        return {names.job_of(root): Exposure([root], [int(names.local_of(root))])}
    if root.startswith("job/"):
        return {names.job_of(root): Exposure([])}
    exposed = known.get(root, {})
    for host in candidate.stands_for:
        exposed = {job: Exposure([root]) for job in known.get(host, {})} | exposed
    if not all(finding.facts.testified for finding in candidate.findings):
        return {f.facts.job: Exposure([root]) for f in candidate.findings if f.facts.job} | exposed
    # A job's own log speaks for that job alone, and needs no placement to be believed.
    witnesses = {f.facts.job or names.job_of(f.part) for f in candidate.findings} - {""}
    return {job: exposed.get(job, Exposure([root])) for job in sorted(witnesses)} or exposed


def _on_its_rank(candidate: Candidate) -> Candidate:
    """Where only the rank is certain, the rank is named, not the GPU that it happens to use."""
    on_a_gpu = candidate.root.startswith("gpu/") and candidate.jobs
    if not on_a_gpu or "gpu" in candidate.fault.sits_on:
        return candidate
    job, exposure = next(iter(candidate.jobs.items()))
    jobs = {job: Exposure(exposure.route[:1], exposure.ranks[:1])}
    return replace(candidate, root=exposure.route[0], members=[candidate.root], jobs=jobs)
