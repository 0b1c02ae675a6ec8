"""The phases of a job, such as a longer context or fine-tuning, each of which has its own pace.

A fault leaves the GPUs' memory alone, and a new phase seldom does.
"""

from itertools import pairwise

import numpy as np

from graphsvc.scoring.job.job_gpus import JobGpus
from graphsvc.scoring.stats.shifts import PERSISTENCE, log, median

NEW_PHASE_MEMORY = 0.05  # the log of the change in the memory in use


def phases_of(gpus: JobGpus) -> list[tuple[float, float]]:
    """When each began and ended, the newest first. Empty if the job has had only one."""
    memory = gpus.typical("memory_used")
    if memory is None:
        return []
    levels = log(memory)
    slots = np.flatnonzero(np.isfinite(levels))
    if len(slots) < 2 * PERSISTENCE or np.ptp(levels[slots]) <= NEW_PHASE_MEMORY:
        return []
    times, levels = gpus.seen.times[slots], levels[slots]
    lasting = median(np.lib.stride_tricks.sliding_window_view(levels, PERSISTENCE), axis=1)
    # Each median stands for the slot in its middle.
    firsts = np.flatnonzero(np.abs(np.diff(lasting)) > NEW_PHASE_MEMORY) + 1 + PERSISTENCE // 2
    if not firsts.size:
        return []
    edges = [(-np.inf, -np.inf), *((times[at - 1], times[at]) for at in firsts), (np.inf, np.inf)]
    return [(float(began), float(ended)) for (_, began), (ended, _) in pairwise(edges)][::-1]
