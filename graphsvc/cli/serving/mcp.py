"""`graphsvc mcp`: the MCP tools, for a client that starts this command."""

import argparse
from pathlib import Path

from graphsvc.graph.connection import starting


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--cluster", metavar="NAME", help="where a call names none (default: the last diagnosed)"
    )
    parser.add_argument("--config", type=Path, metavar="FILE", help="for prices, and the policy")


def run(arguments: argparse.Namespace) -> int:
    with starting() as pending:
        # These take seconds to import, and Neo4j can be starting meanwhile.
        from graphsvc.assistant.answer import Asker
        from graphsvc.assistant.mcp.server import mcp_server
        from graphsvc.assistant.mcp.tools import Tools
        from graphsvc.assistant.reading.clusters import choose_cluster
        from graphsvc.service.config import load_config
        from graphsvc.service.views import Views

        config, database = load_config(arguments.config), pending.wait()
        usual = arguments.cluster or (arguments.config and config.cluster)

        def views_of(cluster: str) -> Views:
            return Views(database, cluster or usual or choose_cluster(database)[0])

        mcp_server(Tools(views_of, config, lambda _: Asker.local())).run("stdio")
    return 0
