"""`graphsvc ask`: a question in English or Chinese."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from graphsvc.cli.options import print_json
from graphsvc.graph.connection import starting

if TYPE_CHECKING:
    from graphsvc.assistant.answer import Answer


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("question", nargs="+", metavar="QUESTION", help='such as "what is wrong?"')
    parser.add_argument(
        "--cluster",
        metavar="NAME",
        help="default: the last diagnosed of those that hold what is asked about",
    )
    parser.add_argument("--config", type=Path, metavar="FILE", help="for a model, and the policy")
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(arguments: argparse.Namespace) -> int:
    with starting() as pending:
        # pandas takes a second to import, and Neo4j can be starting meanwhile.
        from graphsvc.assistant.answer import Asker
        from graphsvc.assistant.ask import ask, checked
        from graphsvc.assistant.reading.clusters import choose_cluster
        from graphsvc.assistant.voice import Voice
        from graphsvc.service.config import load_config
        from graphsvc.service.views import Views

        question, config = checked(" ".join(arguments.question)), load_config(arguments.config)
        database = pending.wait()
        named = arguments.cluster or (arguments.config and config.cluster)
        cluster, others = (named, []) if named else choose_cluster(database, question)
        answer = ask(Views(database, cluster), question, config, asker=Asker.local())
    if others:
        say = Voice(answer.language)
        listed = say.some(others, 3)
        answer.notes.insert(
            0,
            say(
                f"This is about {cluster}. With --cluster you can ask about {listed}.",
                f"以上针对 {cluster}。可用 --cluster 询问 {listed}。",
            ),
        )
    if arguments.json:
        print_json(answer.to_json())
    else:
        _print(answer)
    return 0


def _print(answer: "Answer") -> None:
    from graphsvc.assistant.voice import Voice
    from graphsvc.cli.terminal import print_sections

    say = Voice(answer.language)
    steps = [f"{number}. {step}" for number, step in enumerate(answer.steps, 1)]
    rows = [
        (say("Reasoning", "推理"), "\n".join(steps)),
        (say("Cannot see", "盲区"), "\n".join(answer.blind_spots)),
        (say("Incidents", "故障"), ", ".join(each.id for each in answer.incidents)),
        (say("Cluster", "集群"), answer.cluster),
        (say("Notes", "说明"), "\n".join(answer.notes)),
    ]
    print_sections(answer.answer, rows)
