"""Dispatches to one module per command. A module is imported only when its command is run."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from graphsvc import __version__
from graphsvc.model.errors import DatabaseError, GraphsvcError

# Each names a module, here or in a folder below, with `add_arguments(parser)` and `run(arguments)`.
COMMANDS = {
    "demo": "watch a fault begin on a simulated cluster",
    "diagnose": "name the faulty part from an incident folder, archive or files",
    "ask": "ask why a job is slow, or what is wrong, in English or Chinese",
    "inspect": "say what is understood in one file",
    "doctor": "say what can and cannot be seen of a cluster, and how to close each gap",
    "init": "write a commented configuration for the service",
    "serve": "run the service",
    "capture": "save a live incident as a folder that diagnose reads",
    "mcp": "serve the MCP tools on standard input and output",
    "agent": "report this host's GPUs and NICs",
    "action": "propose, approve and undo drains, requeues and cordons",
    "verdict": "confirm, reject or correct a verdict; see how often they were right",
    "validate": "print the tests that tell suspect hosts apart, or that clear a repaired one",
    "cabling": "name missing, swapped and slow cables, against a plan or the fabric's own pattern",
    "compare": "say what differs between two jobs, and the likeliest reason that one is slower",
    "hosts": "say which hosts to keep jobs off, and why; clear a repaired one",
    "maintenance": "start, end or list maintenance windows",
    "goodput": "split the allocated GPU-hours into useful work and each kind of loss",
    "reliability": "show failure rates, repeat offenders and bad roll-outs; import past faults",
    "spares": "say which NVLink domains can still field their slice",
    "power": "show draw by job, rack and building, against budgets",
    "plan": "count the racks and GPUs needed for a number of active GPUs",
    "cluster": "list or drop the stored clusters",
    "quarantine": "list the records that the service could not use, and try them again",
    "backup": "write the graph and the stored samples to one file",
    "restore": "put a backup back",
    "db": "start, stop or check the local Neo4j",
}
_FOLDERS = {
    **dict.fromkeys(("demo", "init", "mcp", "serve"), "serving."),
    **dict.fromkeys(("compare", "goodput", "plan", "power", "reliability", "spares"), "fleet."),
    **dict.fromkeys(("hosts", "maintenance"), "fleet."),
    **dict.fromkeys(("backup", "capture", "cluster", "db", "quarantine", "restore"), "data."),
}


def build_parser(chosen: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="graphsvc", description="Names the part that slows or breaks a GPU training job."
    )
    parser.add_argument("--version", action="version", version=f"graphsvc {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if name == chosen:
            module = import_module(f"graphsvc.cli.{_FOLDERS.get(name, '')}{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    try:
        arguments = build_parser(words[0] if words else None).parse_args(words or ["--help"])
        return int(arguments.run(arguments))
    except GraphsvcError as error:
        print(f"graphsvc: {' '.join(str(error).splitlines())}", file=sys.stderr)
        return 1 if isinstance(error, DatabaseError) else 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # Otherwise Python complains again as it flushes on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        if not error.filename:
            raise
        print(f"graphsvc: {error.filename}: {error.strerror}", file=sys.stderr)
        return 2
