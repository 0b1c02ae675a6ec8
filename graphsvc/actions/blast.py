"""What an action would touch, as the graph stands."""

from graphsvc.actions.model import MOVES_A_JOB, TAKES_HOSTS, Action, Blast
from graphsvc.actions.planning import listed
from graphsvc.actions.store import Store
from graphsvc.diagnosis.walks import Walks
from graphsvc.model import names


def blast_radius(store: Store, action: Action, at: float) -> Blast:
    if not action.disruptive:
        return Blast("Disrupts nothing.")
    if action.verb in MOVES_A_JOB:
        running = _running(store, action.job)
        if action.job not in running:
            return Blast(f"Starts job {action.job} again; it has already stopped.")
        size = f" ({running[action.job]:,} GPUs)" if running[action.job] else ""
        summary = f"Stops job {action.job}{size}, which loses the work since its last checkpoint."
        return Blast(summary, interrupted_jobs=[action.job])
    rows = store.read("hosts", hosts=action.hosts)
    jobs = {job for row in rows for job in row["jobs"]}
    if action.verb in TAKES_HOSTS:
        blast = Blast(gpus=sum(row["gpus"] for row in rows), exposed_jobs=sorted(jobs))
        for row in rows:
            for domain in row["domains"]:
                blast.domains.setdefault(domain, []).append(row["host"])
        gpus = f" ({blast.gpus:,} GPUs)" if blast.gpus else ""
        blast.summary = f"No new job starts on {listed(action.hosts)}{gpus}."
        blast.summary += _jobs(" Left running there: ", blast.exposed_jobs)
        return blast
    if action.hosts:
        summary = f"Disrupts {listed(action.hosts)}, once no job runs there."
        return Blast(summary + _jobs(" Running there: ", sorted(jobs)), exposed_jobs=sorted(jobs))
    exposed = _users(store, action.root, at, list(_running(store)))
    if action.cuts_fabric:
        summary = f"Takes {action.root} out of the fabric.{_jobs(' Rerouted: ', exposed)}"
        return Blast(summary, exposed_jobs=exposed)
    summary = f"Disrupts {action.root}.{_jobs(' May be interrupted: ', exposed)}"
    return Blast(summary, interrupted_jobs=exposed)


def _running(store: Store, prefix: str = "") -> dict[str, int | None]:
    rows = store.read("running_jobs", prefix=names.job(prefix))
    return {row["id"]: row["gpus"] for row in rows}


def _users(store: Store, part: str, at: float, running: list[str]) -> list[str]:
    walks = Walks(store.database, store.cluster, at, dict.fromkeys(running, at))
    if names.kind_of(part) == "switch":
        links = [cable.link for cable in walks.cables_of_switches([part])[part]]
    elif names.kind_of(part) == "link":
        links = [part]
    else:
        return sorted(walks.part_exposure([part])[part])
    return sorted({job for crossing in walks.crossings(links).values() for job in crossing.jobs})


def _jobs(lead: str, jobs: list[str]) -> str:
    return f"{lead}job{'s' if len(jobs) > 1 else ''} {listed(jobs)}." if jobs else ""
