"""Whether the harmed jobs are well again after an action."""

from graphsvc.actions.model import MOVES_A_JOB, Action, Outcome
from graphsvc.graph.database import Row
from graphsvc.model.kinds import HARMED_STATES


def judge(action: Action, jobs: list[Row], at: float, patience_s: float) -> tuple[Outcome, str]:
    """`jobs` are the incident's, as the diagnosis at `at` saw them."""
    waited = at - (action.finished or at)
    verdicts = {job["id"]: _verdict(action, job) for job in jobs if action.job in ("", job["id"])}
    said = "; ".join(f"job {job} {text}" for job, (_, text) in verdicts.items())
    outcomes = {outcome for outcome, _ in verdicts.values()}
    if waited > 0 and outcomes == {"recovered"}:
        return "recovered", said
    if waited < patience_s:
        return "watching", said
    return "not_recovered" if "not_recovered" in outcomes else "unknown", said


def _verdict(action: Action, job: Row) -> tuple[Outcome, str]:
    if job["status"] == "completed":
        return "recovered", "has completed"
    if job["status"] in ("pending", "requeued"):
        return "unknown", "is waiting in the queue"
    if action.verb in MOVES_A_JOB and set(action.hosts) & set(job["hosts"] or ()):
        return "not_recovered", "has not left the faulty host"
    if job["state"] in HARMED_STATES:
        return "not_recovered", f"is {job['state']}"
    if job["state"] == "healthy" and job["status"] in ("running", None):
        return "recovered", "is healthy"
    return "unknown", "shows too little to judge"
