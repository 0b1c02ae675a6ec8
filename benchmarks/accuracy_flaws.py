"""Labelled incidents, recorded again as flawed sites would, or with jobs that change by design.

python benchmarks/accuracy_flaws.py ../shared/incidents/practice [--flaws tenant local_time]

The folder holds `answers.json` and an archive for each case, as `site_flaws.py` describes.
"""

import argparse
import json
import shutil
from collections import Counter
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any
from uuid import uuid4

from job_habits import HABITS
from site_flaws import FLAWS, Case

from graphsvc.diagnosis.recording import TrueCause
from graphsvc.graph.clusters import drop_cluster
from graphsvc.graph.connection import connect
from graphsvc.graph.database import Database
from graphsvc.model.report import Incident
from graphsvc.service.snapshot import diagnose_paths

CHANGES = FLAWS | HABITS
CLUSTER = f"benchmark-flaws-{uuid4().hex[:8]}"
OUTCOMES = ("right", "less exact", "missed", "wrong", "names other hardware")


def outcome_of(incidents: list[Incident], answer: dict[str, Any]) -> str:
    """Less exact: the true part under another kind, or a harmed job whose cause is not known."""
    causes = [TrueCause(each["roots"], each["kind"], each["jobs"]) for each in answer["faults"]]
    others = [
        i for i in incidents if not any(c.is_named_by(i.root, i.kind, i.jobs) for c in causes)
    ]
    harmed = {job for cause in causes for job in cause.jobs}
    wrong = [
        each
        for each in others
        if not (each.blame == "unknown" and harmed.issuperset(each.jobs))
        and not any(cause.is_named_by(each.root, cause.kind, each.jobs) for cause in causes)
    ]
    if wrong:
        return OUTCOMES[-1] if any(each.blame == "hardware" for each in wrong) else "wrong"
    if others:
        return "less exact"
    return "right" if len(incidents) == len(causes) else "missed"


def run_case(
    database: Database, archive: Path, answer: dict[str, Any], flaw: str, seed: int
) -> str:
    with TemporaryDirectory() as folder:
        shutil.unpack_archive(archive, folder, filter="data")
        case = Case(next(Path(folder).iterdir()), answer, Random(f"{seed} {archive.name}"))
        CHANGES[flaw](case)
        incidents = diagnose_paths([folder], database, cluster=CLUSTER).report.incidents
    outcome = outcome_of(incidents, answer)
    if outcome != "right":
        wanted = [(each["kind"], each["roots"][0]) for each in answer["faults"]]
        got = [(each.kind, each.root, round(each.confidence, 2)) for each in incidents]
        print(f"  {archive.name}, {flaw}: {outcome}; wanted {wanted}, got {got}", flush=True)
    return outcome


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "--flaws", nargs="+", choices=CHANGES, default=list(CHANGES), metavar="NAME"
    )
    parser.add_argument("--cases", nargs="+", metavar="NAME", help="all of them, by default")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    answers = json.loads((options.folder / "answers.json").read_text())
    print(f"| flaw | {' | '.join(OUTCOMES)} |\n" + "|---" * (len(OUTCOMES) + 1) + "|")
    with connect() as database:
        for flaw in options.flaws:
            tally = Counter(
                run_case(database, options.folder / f"{name}.tar.gz", answer, flaw, options.seed)
                for name, answer in answers.items()
                if name in (options.cases or answers)
            )
            print(f"| {flaw} | {' | '.join(str(tally[each]) for each in OUTCOMES)} |", flush=True)
        drop_cluster(database, CLUSTER)


if __name__ == "__main__":
    main()
