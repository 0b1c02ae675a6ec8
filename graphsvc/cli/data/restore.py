"""`graphsvc restore`."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="written by `graphsvc backup`")
    parser.add_argument("--replace", action="store_true", help="discard the data that is there")


def run(arguments: argparse.Namespace) -> int:
    from graphsvc.service.stores.backup import restore

    if restore(arguments.file, replace=arguments.replace):
        print("Restored the graph and the stored samples.")
    else:
        print("Restored the stored samples. This backup holds no graph.")
    return 0
