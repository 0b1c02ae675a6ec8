"""What to simulate. Times are seconds from the start of the data."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias, get_args

from graphsvc.model.errors import InputError

Fabric: TypeAlias = Literal["ib", "roce", "nvl72"]
FABRICS: tuple[Fabric, ...] = ("ib", "roce", "nvl72")
HabitName: TypeAlias = Literal[
    "validation",
    "growing_batch",
    "new_phase",
    "experts",
    "rollouts",
    "serving",
    "interactive",
    "long_start_up",
]
START_TIME = 1_790_000_010.0
SMALLEST_CLUSTER = 32


@dataclass(frozen=True, slots=True)
class Fault:
    name: str  # one of `FAULTS` or `DECOYS`
    severity: float = 0.5  # the share that it adds to the step time, at full strength
    onset: float = 900.0  # negative: older than the data
    ramp: float = 0.0  # seconds from the onset to full strength
    end: float | None = None
    job: str = ""  # the job that it strikes; drawn by seed if empty
    near: str = ""  # a GPU; the fault is on it, or on its host, rack, domain, NIC or leaf
    error_counter: Literal["working", "saturated", "missing"] = "working"  # of a lossy cable
    back_pressure: bool = True  # whether resending over a lossy cable fills the queues behind it

    def __post_init__(self) -> None:
        if self.severity <= 0 or self.ramp < 0:
            raise InputError(f"{self.name}: severity must be above 0, and ramp at least 0")
        if self.end is not None and self.end <= self.onset:
            raise InputError(f"{self.name}: the end must come after the onset")

    def level(self, elapsed: float) -> float:
        """Its strength, from 0 to 1."""
        if elapsed < self.onset or (self.end is not None and elapsed >= self.end):
            return 0.0
        return min(1.0, (elapsed - self.onset) / self.ramp) if self.ramp else 1.0


@dataclass(frozen=True, slots=True)
class JobSpec:
    id: str
    gpus: int  # rounded up to whole hosts
    step_time_s: float = 1.2
    stages: int = 1
    logs: bool = True
    step_records: bool = True
    started: float = -7200.0
    runs_for: float | None = None  # then it completes, and a new job takes its hosts
    habit: HabitName | None = None  # how it changes by design

    def __post_init__(self) -> None:
        if self.habit not in (None, *get_args(HabitName)):
            habits = ", ".join(get_args(HabitName))
            raise InputError(f"no habit called {self.habit!r}; choose from {habits}")


@dataclass(frozen=True, slots=True)
class Recording:
    """How a site's clocks and scrapes distort an incident folder. The default is a perfect site."""

    scrape_interval: float = 0.0  # longer than the scenario's interval; 0 scrapes at each one
    repeats: bool = True  # the store answers each step of a query with the last sample
    lost_share: float = 0.0  # of the scrapes
    replicas: int = 1
    store_lag: float = 0.0  # the newest samples have yet to be stored
    hides_zeros: bool = False  # error counters and the Xid gauge appear with their first error
    frozen_for: float = 0.0  # the exporters of `host` end by repeating themselves for so long
    metrics: str = ""  # a pattern for the start of the names that all the above applies to
    zone_hours: float = 0.0  # logs are in local time, and do not say so
    clock_skew: float = 0.0  # the clock of `host` is so far ahead
    host: str = ""  # drawn by seed if empty
    old_export_age: float = 0.0  # an export that is so much older lies in the folder


@dataclass(frozen=True, slots=True)
class Conditions:
    """Flaws in the monitoring. Each number counts the parts or scrapes that have the flaw."""

    counter_resets: int = 0
    blank_sentinels: int = 0
    scrape_gaps: int = 0
    hosts_without_telemetry: int = 0
    unrelated_alerts: int = 0
    recording: Recording = Recording()  # applies to `write_incident`


@dataclass(frozen=True, slots=True)
class Scenario:
    gpus: int = 256  # rounded up to whole hosts, or to whole NVL72 domains
    fabric: Fabric = "ib"
    seed: int = 0
    faults: tuple[Fault, ...] | list[Fault] = ()
    jobs: tuple[JobSpec, ...] | list[JobSpec] = ()  # drawn by seed if empty
    conditions: Conditions = Conditions()
    series: Literal["default", "usual", "full"] = "usual"  # "default": dcgm-exporter as shipped
    duration: float = 1800.0
    interval: float = 30.0
    tiers: Literal[2, 3] | None = None  # None: three once there are more than 64 leaves
    rail_optimised: bool = True
    buildings: int | None = None  # None: at most 20,736 GPUs in each
    nics_per_gpu: Literal[1, 2] = 1
    racks_per_domain: Literal[1, 2] = 1  # NVL72 only
    topology: Path | None = None  # `ibnetdiscover` output, which then sets the size and cabling

    def __post_init__(self) -> None:
        if self.fabric not in FABRICS:
            raise InputError(f"no fabric called {self.fabric!r}; choose from {', '.join(FABRICS)}")
        if self.gpus < SMALLEST_CLUSTER:
            raise InputError(f"a simulated cluster needs at least {SMALLEST_CLUSTER} GPUs")
        if not 0 < self.interval <= self.duration:
            raise InputError("the interval must be above 0 and no longer than the duration")
        if self.topology and self.fabric != "ib":
            raise InputError("an imported topology needs the fabric 'ib'", str(self.topology))
