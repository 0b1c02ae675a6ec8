"""`python -m graphsvc.sim FOLDER` writes simulated incidents and their answers."""

import argparse
import json
import sys
from pathlib import Path

from graphsvc.model.errors import GraphsvcError, InputError
from graphsvc.sim import FAULTS, random_scenario, write_incident
from graphsvc.sim.scenario import FABRICS

HEALTHY = "healthy"


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m graphsvc.sim", description=__doc__)
    parser.add_argument("folder", type=Path, help="a new or empty folder")
    parser.add_argument("--gpus", type=int, default=512)
    parser.add_argument("--cases", type=int, default=len(FAULTS) + 1)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--fabric", choices=FABRICS, help="drawn for each case if left out")
    parser.add_argument(
        "--fault",
        choices=sorted({*FAULTS, *FAULTS.values(), HEALTHY}),
        metavar="NAME",
        help="a kind or variant; each variant in turn if left out. One of: %(choices)s",
    )
    try:
        _write_cases(parser.parse_args(arguments))
    except (GraphsvcError, OSError) as error:
        print(f"graphsvc.sim: {error}", file=sys.stderr)
        return 2
    return 0


def _write_cases(options: argparse.Namespace) -> None:
    if options.cases < 1 or options.seed < 0:
        raise InputError("--cases must be at least 1, and --seed at least 0")
    turns = [options.fault] if options.fault else [*FAULTS, HEALTHY]
    answers = {}
    for number in range(options.cases):
        name, case = turns[number % len(turns)], f"case-{number:04d}"
        seed = options.seed * 100_000 + number
        scenario = random_scenario(
            None if name == HEALTHY else name, options.gpus, seed, options.fabric
        )
        answers[case] = write_incident(scenario, options.folder / case).to_answer()
        (options.folder / "answers.json").write_text(json.dumps(answers, indent=1) + "\n")
        print(f"{case}: {name} on {scenario.fabric}", file=sys.stderr)


if __name__ == "__main__":
    sys.exit(main())
