"""Records simulated cases with the simulator's own labels, however they are diagnosed.

python tests/replay/record_simulated.py tests/replay/cases/simulated
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from graphsvc.diagnosis.case import case_of
from graphsvc.diagnosis.diagnose import diagnose
from graphsvc.diagnosis.recording import SUFFIX, TrueCause, record
from graphsvc.graph.clusters import drop_cluster
from graphsvc.graph.connection import connect
from graphsvc.scoring.score import score
from graphsvc.service.snapshot import diagnose_paths
from graphsvc.sim import FAULTS, random_scenario, write_incident


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--gpus", type=int, default=256)
    parser.add_argument("--seed", type=int, default=500, help="of the first case")
    parser.add_argument("--cases", type=int, default=2 * (len(FAULTS) + 1))
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    variants = [*FAULTS, None]
    with connect() as database:
        for number in range(options.cases):
            variant, seed = variants[number % len(variants)], options.seed + number
            name = f"{variant or 'healthy'}-{seed}"
            with TemporaryDirectory() as files:
                truth = write_incident(random_scenario(variant, options.gpus, seed), files)
                seen = diagnose_paths([files], database, cluster=name).tick.assessment.seen
            causes = [TrueCause(each.roots, each.kind, each.jobs) for each in truth.causes]
            case = case_of(database, name, seen, score(seen))
            record(case, diagnose, causes, options.folder / f"{name}{SUFFIX}")
            drop_cluster(database, name)


if __name__ == "__main__":
    main()
