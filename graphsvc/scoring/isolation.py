"""A detector or a job that raises fails alone, and what it would have judged is unknown.

The failure takes the form of a finding, so that it comes back from a worker as findings do.
"""

import logging
from collections.abc import Callable
from typing import ParamSpec

from graphsvc.model import names
from graphsvc.model.findings import Finding
from graphsvc.model.messages import Phrase

log = logging.getLogger(__name__)
P = ParamSpec("P")

FAILED = "scoring_failed"  # the signal of such a finding
_logged: set[tuple[str, type[Exception]]] = set()

_OF_CLUSTER = Phrase(
    "detector_failed",
    "the detector {name} failed ({error}; see the log), so its faults cannot be seen",
    "检测器 {name} 出错（{error}；详见日志），因此看不到它负责的故障",
)
_OF_JOB = Phrase(
    "job_detector_failed",
    "the detector {name} failed on job {job} ({error}; see the log)",
    "检测器 {name} 在作业 {job} 上出错（{error}；详见日志）",
)


def alone(detect: Callable[P, list[Finding]], job: str = "") -> Callable[P, list[Finding]]:
    def guarded(*arguments: P.args, **options: P.kwargs) -> list[Finding]:
        try:
            return detect(*arguments, **options)
        except Exception as error:
            return [failure(detect.__name__.lstrip("_"), error, job)]

    return guarded


def failure(name: str, error: Exception, job: str = "") -> Finding:
    """Its part is the job, or "" if the detector looks at the whole cluster."""
    if (name, type(error)) not in _logged:  # it will fail again in every cycle
        log.error("the detector %s failed", name, exc_info=error)
        _logged.add((name, type(error)))
    text = (_OF_JOB if job else _OF_CLUSTER)(name=name, job=job, error=type(error).__name__)
    return Finding(names.job(job) if job else "", FAILED, "trend", 0.0, text, 0.0)
