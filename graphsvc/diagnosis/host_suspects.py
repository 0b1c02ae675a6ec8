"""Suspects in and around hosts: ranks, GPUs, disks, and what siblings share."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

from graphsvc.diagnosis.suspect import Suspect, together
from graphsvc.diagnosis.walks import Exposure, Walks
from graphsvc.model import names
from graphsvc.model.findings import Finding
from graphsvc.scoring.job.health import JobStanding

_OF_THE_FABRIC = ("nic", "port")
# What is at fault when all of a host's ranks show it is the host.
_LIFTED_TO_HOSTS = ("input_stall", "config", "slow_rank", "gpu_contention", "gpu_failure", "nvlink")
_CLOCK_KINDS = ("gpu_thermal", "gpu_clock")


class Layout:
    """Which rank runs where, for the jobs that have findings."""

    def __init__(self, standings: Mapping[str, JobStanding]) -> None:
        self._jobs = [standing.placed for standing in standings.values() if standing.current]
        self._places: dict[str, dict[int, tuple[str, str]]] = {}
        self._standings = standings
        self.job_ids = [job.id for job in self._jobs]

    def place_of(self, rank: str) -> tuple[str, str]:
        """The GPU and the host of a rank, each "" if not known."""
        job = names.owner_of(rank)
        if job not in self._places:
            placed = self._standings[job].placed
            places = zip(placed.gpus, placed.hosts, strict=True)
            self._places[job] = dict(zip(placed.ranks, places, strict=True))
        return self._places[job].get(int(names.local_of(rank)), ("", ""))

    def gpu_of(self, part: str) -> str:
        """A rank's GPU if it has one to itself; any other part as it is."""
        gpu = self.place_of(part)[0] if part.startswith("rank/") else ""
        return gpu if gpu and self._ranks_on_gpu[gpu] == 1 else part

    def host_of(self, part: str) -> str:
        return self.place_of(part)[1] if part.startswith("rank/") else names.owner_of(part)

    def stage_of(self, job: str, rank: int) -> set[str]:
        """The GPUs of a rank's pipeline stage."""
        placed = self._standings[job].placed
        own = placed.stages.get(rank, 0)
        places = zip(placed.ranks, placed.gpus, strict=True)
        return {gpu for each, gpu in places if gpu and placed.stages.get(each, 0) == own}

    @cached_property
    def ranks_on_host(self) -> Counter[str]:
        return Counter(host for job in self._jobs for host in job.hosts)

    @cached_property
    def _ranks_on_gpu(self) -> Counter[str]:
        return Counter(gpu for job in self._jobs for gpu in job.gpus)


def host_suspects(findings: Sequence[Finding], walks: Walks, layout: Layout) -> list[Suspect]:
    causes = [
        finding
        for finding in findings
        if finding.role == "cause" and names.kind_of(finding.part) not in _OF_THE_FABRIC
    ]
    grouped: dict[tuple[str, str], list[Finding]] = defaultdict(list)
    for finding in causes:
        part = finding.part
        # Wrong numbers come from the GPU, however many ranks share it.
        is_corrupt_rank = finding.kind == "sdc" and part.startswith("rank/")
        own_gpu = layout.place_of(part)[0] if is_corrupt_rank else ""
        grouped[own_gpu or layout.gpu_of(part), finding.kind].append(finding)
    suspects = [Suspect(root, kind, found) for (root, kind), found in grouped.items()]
    suspects += _silent_hosts(findings, layout)

    around = walks.surroundings(
        names.host(layout.host_of(s.root)) if s.kind == "input_stall" else s.root
        for s in suspects
        if s.kind in (*_CLOCK_KINDS, "nvlink", "gpu_failure", "input_stall")
    )
    racks = {part: place.rack for part, place in around.items() if place.rack}
    domains = {part: place.domain for part, place in around.items() if place.domain}
    sizes = walks.part_exposure([*racks.values(), *domains.values()])
    busy = {part: sum(len(e.ranks) for e in jobs.values()) for part, jobs in sizes.items()}

    suspects = _lift_fleet_cap(suspects, racks, layout)
    suspects = _lift_to_racks(suspects, racks, busy, layout)
    suspects = _lift_to_domains(suspects, domains, busy)
    suspects = _lift_to_hosts(suspects, layout)
    suspects = _lift_to_storage(suspects, {p: place.storage for p, place in around.items()})
    _expose(suspects, walks, layout)
    _attach_stragglers(suspects, causes, layout)
    _attach_slow_stages(suspects, causes, layout)
    return suspects


def _merged(root: str, kind: str, group: list[Suspect], note: str) -> Suspect:
    findings = [finding for suspect in group for finding in suspect.findings]
    members = [member for suspect in group for member in suspect.members or [suspect.root]]
    return Suspect(root, kind, findings, members=list(dict.fromkeys(members)), note=note)


def _lift(
    suspects: list[Suspect],
    parent_of: Callable[[Suspect], str | None],
    lifted: Callable[[str, list[Suspect], list[Suspect]], Suspect | None],
) -> list[Suspect]:
    """Offers `lifted` each parent, its suspects that began together, and all of its suspects."""
    families: dict[str, list[Suspect]] = defaultdict(list)
    result: list[Suspect] = []
    for suspect in suspects:
        parent = parent_of(suspect)
        (families[parent] if parent else result).append(suspect)
    for parent, family in families.items():
        owner = {id(suspect.findings[0]): suspect for suspect in family}
        group = [owner[id(f)] for f in together([suspect.findings[0] for suspect in family])]
        whole = lifted(parent, group, family)
        absorbed = set(whole.members) if whole else set()
        result += [s for s in family if not absorbed.issuperset(s.members or [s.root])]
        result += [whole] if whole else []
    return result


def _lift_fleet_cap(
    suspects: list[Suspect], racks: Mapping[str, str], layout: Layout
) -> list[Suspect]:
    """Cool GPUs that slow down in many racks at once have been told to."""

    def lifted(_: str, group: list[Suspect], family: list[Suspect]) -> Suspect | None:
        jobs = [s.root for s in group if s.root.startswith("job/")]
        gpus = [s.root for s in group if s.root.startswith("gpu/")]
        places = {racks.get(gpu) for gpu in gpus}
        share = len(gpus) / max(layout.ranks_on_host.total(), 1)
        # Jobs that have just begun show no fall. A failed supply would pull the power brake.
        widely = len(places) > 2 and share > 0.4 and not any(s.has("reported") for s in group)
        if not (jobs or widely or (len(places) > 1 and share > 0.7)):
            return None
        return _merged("", "power_cap", family, "clocks fell across racks at once, without heat")

    return _lift(suspects, lambda s: "fleet" if s.kind == "gpu_clock" else None, lifted)


def _lift_to_racks(
    suspects: list[Suspect], racks: Mapping[str, str], busy: Mapping[str, int], layout: Layout
) -> list[Suspect]:
    def lifted(rack: str, group: list[Suspect], family: list[Suspect]) -> Suspect | None:
        hosts = {layout.host_of(suspect.root) for suspect in group}
        count = sum(len(suspect.members) or 1 for suspect in group)
        if len(hosts) < 2 or count < max(4, busy.get(rack, 0) / 4):
            return None
        hot = sum(suspect.kind == "gpu_thermal" for suspect in group) >= len(group) / 4
        note = f"{count} GPUs in {len(hosts)} of its hosts were hit together"
        return _merged(rack, "cooling" if hot else "power", family, note)

    def rack_of(suspect: Suspect) -> str | None:
        gone = suspect.kind == "gpu_failure" and suspect.root.startswith("host/")
        return racks.get(suspect.root) if suspect.kind in _CLOCK_KINDS or gone else None

    return _lift(suspects, rack_of, lifted)


def _lift_to_domains(
    suspects: list[Suspect], domains: Mapping[str, str], busy: Mapping[str, int]
) -> list[Suspect]:
    def lifted(domain: str, group: list[Suspect], family: list[Suspect]) -> Suspect | None:
        if any(suspect.root.startswith("nvswitch/") for suspect in group):
            return _merged(domain, "nvlink", family, "one of its NVSwitches reports the fault")
        # One link that goes down makes every peer log an error of its own.
        fatal = [suspect for suspect in group if suspect.has("fatal")]
        loudest = max(group, key=_error_rate)
        rest = sorted(_error_rate(suspect) for suspect in group if suspect is not loudest)
        if not fatal and rest and _error_rate(loudest) > 8 * rest[-1]:
            fatal = [loudest]
        if len(fatal) == 1 and len(group) > 1:
            group.sort(key=lambda suspect: suspect is not fatal[0])
            note = f"{len(group) - 1} other GPUs of its NVLink domain only echo its fault"
            return _merged(fatal[0].root, "nvlink", group, note)
        if len(group) < max(3, busy.get(domain, 0) / 6):
            return None
        return _merged(domain, "nvlink", family, f"{len(group)} of its GPUs suffer alike")

    return _lift(suspects, lambda s: domains.get(s.root) if s.kind == "nvlink" else None, lifted)


def _error_rate(suspect: Suspect) -> float:
    return max(finding.value or 0.0 for finding in suspect.findings)


def _lift_to_hosts(suspects: list[Suspect], layout: Layout) -> list[Suspect]:
    def family_of(suspect: Suspect) -> str | None:
        small = names.kind_of(suspect.root) in ("gpu", "rank") and not suspect.members
        host = layout.host_of(suspect.root) if small else ""
        kind = "gpu_clock" if suspect.kind in _CLOCK_KINDS else suspect.kind
        return f"{host} {kind}" if host and kind in (*_LIFTED_TO_HOSTS, "gpu_clock") else None

    def lifted(_: str, group: list[Suspect], family: list[Suspect]) -> Suspect | None:
        host = layout.host_of(group[0].root)
        if len(family) < max(2, 0.6 * layout.ranks_on_host[host]):
            return None
        kind = Counter(suspect.kind for suspect in family).most_common(1)[0][0]
        return _merged(names.host(host), kind, family, f"{len(family)} of its ranks suffer alike")

    lifted_once = _lift(suspects, family_of, lifted)
    merged: dict[tuple[str, str], Suspect] = {}
    for suspect in lifted_once:
        if twin := merged.get((suspect.root, suspect.kind)):
            twin.findings += suspect.findings
            twin.members += suspect.members
        else:
            merged[suspect.root, suspect.kind] = suspect
    return list(merged.values())


def _lift_to_storage(suspects: list[Suspect], mounts: Mapping[str, list[str]]) -> list[Suspect]:
    """Hosts whose requests to one file system slow down together."""

    def storage_of(suspect: Suspect) -> str | None:
        waits = any(finding.signal == "storage_wait" for finding in suspect.findings)
        return min(mounts.get(suspect.root, ()), default=None) if waits else None

    def lifted(storage: str, group: list[Suspect], family: list[Suspect]) -> Suspect | None:
        note = f"{len(group)} hosts wait for it"
        return _merged(storage, "input_stall", family, note) if len(group) >= 3 else None

    return _lift(suspects, storage_of, lifted)


def _silent_hosts(findings: Sequence[Finding], layout: Layout) -> list[Suspect]:
    by_host: dict[str, list[Finding]] = defaultdict(list)
    for finding in findings:
        if finding.signal == "silence" and finding.role == "symptom":
            by_host[names.owner_of(finding.part)].append(finding)
    return [
        Suspect(names.host(host), "gpu_failure", found, [f.part for f in found], inferred=True)
        for host, found in by_host.items()
        if layout.ranks_on_host[host]
    ]


def _expose(suspects: list[Suspect], walks: Walks, layout: Layout) -> None:
    exposure = walks.part_exposure(s.root for s in suspects if s.root and not names.job_of(s.root))
    for suspect in suspects:
        part = suspect.root
        if part.startswith("rank/"):
            suspect.jobs = {names.job_of(part): Exposure([part], [int(names.local_of(part))])}
        elif part.startswith("job/"):
            suspect.jobs = {names.job_of(part): Exposure([])}
        else:
            suspect.jobs = dict(exposure.get(part, {}))
        if suspect.kind == "power_cap":
            suspect.jobs = {job: Exposure([]) for job in layout.job_ids}
        # Where only the rank is certain, the rank is named, not the GPU that it happens to use.
        by_rank = suspect.kind in ("slow_rank", "absent_rank", "collective_mismatch")
        if by_rank and suspect.root.startswith("gpu/") and suspect.jobs:
            job, exposed = next(iter(suspect.jobs.items()))
            suspect.members, suspect.root = [suspect.root], exposed.route[0]
            suspect.jobs = {job: Exposure(exposed.route[:1], exposed.ranks[:1])}


def _attach_stragglers(suspects: list[Suspect], causes: list[Finding], layout: Layout) -> None:
    """Gives each suspect the late or absent ranks that it would account for."""
    late: dict[str, list[Finding]] = defaultdict(list)
    for finding in causes:
        if finding.kind in ("slow_rank", "absent_rank", "input_stall"):
            job, gpu = names.job_of(finding.part), layout.gpu_of(finding.part)
            late[gpu].append(finding)
            if names.kind_of(gpu) in ("gpu", "rank") and (host := layout.host_of(gpu)):
                late[names.host(host)].append(finding)
            if job and gpu != names.job(job):
                late[names.job(job)].append(finding)
    for suspect in suspects:
        parts = [suspect.root, *suspect.members]
        if suspect.kind == "disk":
            parts = [names.host(names.owner_of(suspect.root))]
        elif suspect.kind in ("cooling", "power"):
            # Hosts without telemetry show no low clock, but their ranks are late all the same.
            ranks = [names.rank(job, rank) for job, e in suspect.jobs.items() for rank in e.ranks]
            parts += [names.host(layout.host_of(each)) for each in (*suspect.members, *ranks)]
        elif suspect.root.startswith("storage/"):
            parts += [names.job(job) for job in suspect.jobs]
        elif suspect.root.startswith("job/") and suspect.kind != "input_stall":
            parts = []
        own = {id(finding) for finding in suspect.findings}
        found = {id(f): f for part in parts for f in late.get(part, ()) if id(f) not in own}
        starved = suspect.kind in ("disk", "input_stall")
        suspect.stragglers = [f for f in found.values() if starved == (f.kind == "input_stall")]


def _attach_slow_stages(suspects: list[Suspect], causes: list[Finding], layout: Layout) -> None:
    """A stage that runs on slowed GPUs looks as if it had been given more work."""
    slowed = [each for each in suspects if each.kind in (*_CLOCK_KINDS, "cooling", "power")]
    for finding in causes if slowed else ():
        if finding.kind == "stage_imbalance":
            stage = layout.stage_of(names.job_of(finding.part), finding.facts.rank or 0)
            for suspect in slowed:
                if len(stage.intersection([suspect.root, *suspect.members])) >= len(stage) / 2 > 0:
                    suspect.stragglers.append(finding)
