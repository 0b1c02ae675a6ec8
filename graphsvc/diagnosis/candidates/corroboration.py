"""Joins a suspicion of wrong numbers with what else is known of the GPU."""

from dataclasses import replace

from graphsvc.diagnosis.candidates.candidate import Candidate
from graphsvc.diagnosis.case import Case
from graphsvc.model.messages import Phrase, clauses

_IN_STEP = 0.5
_BLAMED_BEFORE = Phrase(
    "blamed_before",
    "this GPU was blamed for wrong numbers before, in job {job}",
    "这块 GPU 曾在作业 {job} 中算出错误的数值",
)
_LINES_UP = {
    signal: Phrase(
        f"lines_up_with_{signal}",
        f"the bad steps line up with its {signal} ({{fit:.2f}})",
        f"异常的步与它的{chinese}同步变化（{{fit:.2f}}）",
    )
    for signal, chinese in (("temperature", "温度"), ("power", "功耗"))
}


def corroborated(candidate: Candidate, case: Case) -> Candidate:
    fault, gpu = candidate.fault, candidate.root
    if not fault.corroborated_by:
        return candidate
    support = [f for f in case.findings if f.part == gpu and f.kind in fault.corroborated_by]
    earlier = case.walks.earlier_victims(gpu, fault.kind, candidate.jobs)
    notes = [_BLAMED_BEFORE(job=job) for job in earlier[:1]]
    sign = candidate.findings[0]
    for job in candidate.jobs if sign.facts.period_steps else ():
        for signal, phrase in _LINES_UP.items():
            fit = case.readings.in_step(sign, job, gpu, signal)
            if fit is not None and fit >= _IN_STEP:
                notes.append(phrase(fit=fit))
    signs = len(notes) + bool(support)
    return replace(candidate, symptoms=support, corroboration=signs, note=clauses(notes))
