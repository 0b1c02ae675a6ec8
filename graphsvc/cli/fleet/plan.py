"""`graphsvc plan --gpus N`. It needs no database."""

import argparse
from dataclasses import asdict

from graphsvc.cli.options import print_json
from graphsvc.fleet.plan import RACK_GPUS, RESERVE_PERCENT, SLICE_GPUS, plan


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--gpus", type=int, required=True, metavar="N", help="active GPUs")
    for option, default, meaning in (
        ("--slice", SLICE_GPUS, "GPUs that a job takes from one rack"),
        ("--rack", RACK_GPUS, "GPUs in a rack"),
        ("--reserve-percent", RESERVE_PERCENT, "whole racks that are kept idle"),
    ):
        parser.add_argument(
            option,
            type=type(default),
            default=default,
            metavar="N",
            help=f"{meaning} ({default:g})",
        )
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(arguments: argparse.Namespace) -> int:
    needed = plan(arguments.gpus, arguments.slice, arguments.rack, arguments.reserve_percent)
    if arguments.json:
        print_json(asdict(needed))
        return 0
    print(f"{needed.racks:,} racks and {needed.gpus:,} GPUs")
    print(
        f"  active:  {needed.active_racks:,} racks, with {needed.active_gpus:,} GPUs in "
        f"{needed.slices:,} slices of {arguments.slice} and {needed.spare_gpus:,} spare"
    )
    print(f"  reserve: {needed.reserve_racks:,} racks, with {needed.reserve_gpus:,} GPUs")
    return 0
