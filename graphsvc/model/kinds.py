"""The kinds of fault, and who is to blame for each."""

from typing import Literal, TypeAlias

Blame: TypeAlias = Literal["hardware", "workload", "unknown"]
JobState: TypeAlias = Literal["healthy", "slow", "hung", "failed", "corrupt", "unknown"]

HARMED_STATES = ("slow", "hung", "failed", "corrupt")

_KINDS: dict[Blame, str] = {
    "hardware": "gpu_thermal gpu_clock gpu_failure gpu_memory pcie nvlink link_errors link_flap "
    "link_speed pause_storm switch cooling power disk sdc",
    "workload": "input_stall gpu_contention config out_of_memory collective_mismatch "
    "sequence_imbalance stage_imbalance gc_pause divergence congestion power_cap",
    "unknown": "slow_rank absent_rank unexplained",
}
BLAME: dict[str, Blame] = {kind: blame for blame, text in _KINDS.items() for kind in text.split()}
