"""The tests of a host: which fault a failure shows, and which faults a pass clears."""

import re

from graphsvc.model.fitness import Fitness

# The tests of `dcgmi diag` that a GPU must pass, in a run in which it fails none.
CLEARED_BY_DIAG = {
    "gpu_missing": {"software"},
    "gpu_memory": {"software", "memory"},
    "pcie": {"pcie"},
    "gpu_failure": {"software", "memory", "diagnostic"},
    "nvlink": {"pcie", "diagnostic"},
    "gpu_thermal": {"diagnostic", "targeted_power"},
    "gpu_clock": {"diagnostic", "targeted_power"},
}
CLEARED_BY_WHOLE_HOST = ("gpu_missing", "gpu_failure")  # only if no GPU was left out
# The lowest `dcgmi diag -r` that runs each of those.
DIAG_LEVELS = {"software": 1, "memory": 2, "pcie": 2, "diagnostic": 3, "targeted_power": 3}
CLEARED_BY_NCCL = ("slow_host",)
# A cable that flaps can be up for the length of any test.
CLEARED_BY_RDMA = ("slow_nic", "link_speed", "link_errors", "port_down", "pause_storm")

_GRADES: dict[str, Fitness] = {"diag_failed": "faulty", "diag_warned": "suspect"}
_BY_MESSAGE = {
    # The test could not have the GPU, or the host is set up otherwise than DCGM likes.
    "": r"persistence mode|already in use|processes? (?:are |is )?running|out of memory"
    r"|could(?:n't| not) allocate|unable to allocate",
    "gpu_memory": r"retire|remap|\bECC\b|double.bit",
    "nvlink": r"nvlink",
    "gpu_thermal": r"thermal|temperature",
    "gpu_failure": r"inforom|fallen off",
}
_BY_TEST = {
    "gpu_memory": ("memory", "memtest"),
    "pcie": ("pcie",),
    "nvlink": ("nvbandwidth",),
    "gpu_clock": ("targeted_power", "targeted_stress", "sm_stress", "memory_bandwidth"),
    "gpu_failure": ("diagnostic", "pulse_test", "eud", "eud_test", "inforom", "context_create"),
}


def shown_by_diag(test: str, message: str) -> str:
    """The fault that a failed test of `dcgmi diag` shows; "" if it says nothing of the hardware."""
    for fault, pattern in _BY_MESSAGE.items():
        if re.search(pattern, message, re.I):
            return fault
    return next((fault for fault, tests in _BY_TEST.items() if test in tests), "")


def graded_by_diag(signal: str) -> Fitness | None:
    """What a finding of `dcgmi diag`, such as `diag_failed.pcie`, makes its host."""
    return _GRADES.get(signal.partition(".")[0])
