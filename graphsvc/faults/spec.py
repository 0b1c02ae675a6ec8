"""What a declaration of a fault may say. `CONTRIBUTING.md` has a worked example."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal, NamedTuple, TypeAlias

from graphsvc.model.findings import Role
from graphsvc.model.kinds import Blame, Remedy
from graphsvc.model.messages import Message, Phrase, Value

Harm: TypeAlias = Literal["slows", "stops", "corrupts"]
AlertSubject: TypeAlias = Literal["heat", "clock", "storage", "errors"]
Wording: TypeAlias = tuple[str, str]  # in English and in Chinese


class Symptom(Enum):
    """What a fault does to a job, which can be looked for apart from the fault itself."""

    LATE_RANK = auto()
    SLOW_STAGE = auto()
    STARVED_RANK = auto()
    STOPPED_RANK = auto()
    LONG_STALLS = auto()  # as at checkpoints
    BACK_PRESSURE = auto()
    RESENDING = auto()
    SLOWED_SENDERS = auto()  # by congestion control


class ByChance(Enum):
    """How often some part that harms nothing shows the fault's signs, as log odds against it."""

    VERY_OFTEN = 2.0
    OFTEN = 1.5
    SOMETIMES = 1.0
    SELDOM = 0.5
    RARELY = 0.0
    NEVER = -1.5  # it takes many parts that go bad together


class Lift(NamedTuple):
    """When siblings show the fault together, the cause is what they share."""

    to: Literal["host", "nvlink", "rack", "fleet", "storage", "switch"]
    becomes: str = ""  # the name of another fault, if it is then no longer this one


class Unfit(NamedTuple):
    """The fault keeps jobs off its host once it has harmed one, or once a finding is fatal.

    The fields name the signals of the findings that do so before then.
    """

    faulty: tuple[str, ...] = ()
    suspect: tuple[str, ...] = ()
    # Those that show on an idle host too, so a normal reading clears them. They are at least
    # suspect. The others last until the part works well, is replaced, or has a `test_passed`.
    states: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class ErrorCounter:
    """A counter that should not count at all. A site may set `limit`."""

    signal: str
    limit: float = 120.0  # an hour; fewer are tolerable. At 0, each single event counts.
    least: int = 6  # fewer than this many in all are the odd error that every part has
    slows_from: float | None = None  # the rate a second from which it can slow a job
    quiet_s: float = 150.0  # a part that is quiet for this long has recovered
    role: Role = "cause"
    stops: bool = False  # one is enough to stop a job


@dataclass(frozen=True, slots=True)
class Gauge:
    """A reading to compare with its peers, its own past and its limit, which a site may set."""

    signal: str
    effect: float | None  # the least change that matters; None if a detector of its own reads it
    role: Role = "trend"
    decades: bool = False  # the effect is in powers of ten
    limit: float | None = None  # bad whatever its peers do
    only_changes: bool = False  # sound parts differ in it, so it is compared with its past alone
    under_load: bool = False  # it falls on an idle GPU
    near_limit: bool = False  # it rises with load, so a change counts only near the limit


@dataclass(frozen=True, slots=True)
class Signature:
    """A line of a log that shows the fault."""

    pattern: str  # a regular expression
    log: Literal["job", "kernel"] = "job"
    certainty: float = 0.9  # the chance that it is this fault, where the line is the first failure

    # The rest are for a job's log. There, a pattern's group `host`, `rank` or `nic` is the part
    # that the line is about, if that is not its writer. A group `version` must differ among hosts.
    at_start_up: bool = False  # it shows this fault only before the job has made progress
    warns: bool = False  # jobs outlive it, so it counts only where nothing better is found
    waits: bool = False  # its writer only waited for another
    reported: bool = False  # a launcher says it afterwards, so it need not come first
    raised_in: str = ""  # a regular expression that a frame of its traceback must match


def wordings(certainty: float, *patterns: str, **how: bool) -> tuple[Signature, ...]:
    """Signatures for a job's log that differ only in their words."""
    return tuple(Signature(each, "job", certainty, **how) for each in patterns)  # type: ignore[arg-type]


def kernel_lines(certainty: float, *patterns: str) -> tuple[Signature, ...]:
    """Signatures for a host's log. A PCI address or RDMA device in the line names the part."""
    return tuple(Signature(each, "kernel", certainty) for each in patterns)


@dataclass(frozen=True, slots=True, kw_only=True)
class Fault:
    name: str
    kind: str = ""  # what reports call it, if several faults share a kind; otherwise its name
    title: str = ""  # what pages call its kind, if that is an abbreviation
    blame: Blame
    # A finding about a rank is put on the rank's GPU if "gpu" is among these.
    sits_on: tuple[str, ...]
    harms: tuple[Harm, ...]
    remedy: Remedy

    # Each may use {place}, {host}, {port} and {job}.
    verdict: Wording
    action: Wording
    confirm: Wording

    counters: tuple[ErrorCounter, ...] = ()
    gauges: tuple[Gauge, ...] = ()
    signatures: tuple[Signature, ...] = ()
    signals: tuple[str, ...] = ()  # that end a process, such as SIGKILL, where nothing says more
    shown_by: str = ""  # for docs/faults.md: what else shows it, to a detector in `scoring`
    corroborated_by: tuple[str, ...] = ()  # other faults that make it likelier on the same part
    # The faults and echoes that a job's log shows when this one stops it. Once a host's own files
    # show this one, it takes their place.
    surfaces_as: tuple[str, ...] = ()
    # With no sign of its own, it is suspected on this kind of part where back-pressure ends.
    inferred_on: Literal["nic", "link"] | None = None

    causes: tuple[Symptom, ...] = ()  # any one of these confirms it
    must_show: bool = False  # if none is there although it would be seen, that speaks against it
    # It is what other faults cause, and the verdict only where none of them is found.
    is_symptom: Symptom | None = None
    by_chance: ByChance = ByChance.RARELY
    lifts: tuple[Lift, ...] = ()
    # Faults of one family lift together, since a part may show either.
    family: str = ""

    in_bursts: bool = False  # so a job's usual step need not show it
    spares_some_jobs: bool = False  # a healthy job on the same part does not clear it
    normal_if_steady: bool = False  # without an onset it is no fault
    set_at_start_up: bool = False  # so fixing it takes a restart
    takes_port_down: bool = False  # its action does, and a NIC has no other port to turn to
    one_way: bool = False  # of a cable: it harms only the traffic toward the end that shows it
    leaves_part_down: bool = False  # for a while at least; so it is "down" to the assistant

    needs_an_operator: bool = False  # it is no hardware's fault, but the job's owner cannot mend it
    unfit: Unfit | None = None
    warns_from: float | None = None  # from this score it is a warning while it harms no job
    alerts: tuple[AlertSubject, ...] = ()  # what the alerts about the part itself complain of
    needs: tuple[str, ...] = ()  # the layers of `graphsvc doctor` without which it may go unseen
    topics: tuple[str, ...] = ()  # the assistant's, in its vocabulary
    seen_in: Literal["real data", "written cases", "simulation"] = "simulation"

    def __post_init__(self) -> None:
        object.__setattr__(self, "kind", self.kind or self.name)

    @property
    def corrupts(self) -> bool:
        return "corrupts" in self.harms

    @property
    def is_users_crash(self) -> bool:
        the_sites = self.blame == "hardware" or self.remedy == "restart_without_hosts"
        return self.harms == ("stops",) and not (the_sites or self.needs_an_operator)

    def says(self, what: Literal["verdict", "action", "confirm"], **values: Value) -> Message:
        return Phrase(f"{self.name}.{what}", *getattr(self, what))(**values)

    @property
    def of_the_network(self) -> bool:
        """It shows first on whichever host was sending."""
        return not {"nic", "link"}.isdisjoint(self.sits_on)

    def lift_to(self, parent: str) -> str | None:
        """The name of the fault that it is on such a parent; None if it does not lift there."""
        return next((each.becomes or self.name for each in self.lifts if each.to == parent), None)

    @property
    def limited(self) -> tuple[ErrorCounter | Gauge, ...]:
        """The rules whose limits a site may set."""
        read = (rule for rule in self.gauges if rule.effect or rule.limit is not None)
        return (*self.counters, *read)

    def limit_of(self, signal: str) -> float | None:
        return next(rule.limit for rule in self.limited if rule.signal == signal)
