"""`graphsvc backup`."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="a new file; the service must be stopped")


def run(arguments: argparse.Namespace) -> int:
    from graphsvc.service.stores.backup import back_up

    if back_up(arguments.file):
        print(f"Wrote the graph and the stored samples to {arguments.file}.")
    else:
        print(f"Wrote the stored samples to {arguments.file}, but NOT the graph.")
        print("GRAPHSVC_NEO4J_URI is set: dump that server with `neo4j-admin database dump`.")
    return 0
