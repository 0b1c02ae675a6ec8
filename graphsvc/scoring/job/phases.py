"""The phases of a job, such as a longer context or fine-tuning, each of which has its own pace.

A fault leaves the GPUs' memory and the batch size alone, and a new phase seldom does.
"""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from graphsvc.scoring.job.job_gpus import JobGpus
from graphsvc.scoring.stats.shifts import PERSISTENCE, Floats, log, median

NEW_PHASE_MEMORY = 0.05  # the log of the change in the memory in use

Change = tuple[float, float]  # the times of the last sample before it, and of the first after


def phases_between(changes: Iterable[Change]) -> list[tuple[float, float]]:
    """When each began and ended, the newest first. Empty if the job has had only one."""
    edges = [(-np.inf, -np.inf), *sorted(changes), (np.inf, np.inf)]
    phases = [(float(began), float(ended)) for (_, began), (ended, _) in pairwise(edges)]
    return phases[::-1] if len(phases) > 1 else []


def changes_of_batch(times: Floats, batches: Floats) -> list[Change]:
    return [(times[at], times[at + 1]) for at in np.flatnonzero(np.abs(np.diff(batches)) > 0)]


def changes_of_memory(gpus: JobGpus) -> list[Change]:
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
    return [(times[at - 1], times[at]) for at in firsts]
