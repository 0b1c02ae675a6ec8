"""`graphsvc maintenance`."""

import argparse
import getpass
from dataclasses import asdict

from graphsvc.cli.fleet.options import add_cluster_arguments, moment, open_views, print_lines
from graphsvc.cli.options import print_json
from graphsvc.model.times import iso
from graphsvc.service.hosts import Hosts


def add_arguments(parser: argparse.ArgumentParser) -> None:
    verbs = parser.add_subparsers(dest="verb", required=True, metavar="VERB")
    start = verbs.add_parser("start", help="open a window, now or later")
    end = verbs.add_parser("end", help="end or cancel a part's windows")
    for each in (start, end):
        each.add_argument("part", metavar="PART", help="such as rack/r003, or a Slurm host list")
    start.add_argument("--hours", type=float, required=True, help="how long it lasts")
    start.add_argument("--since", metavar="TIME", help="such as 2026-09-21T14:00Z; by default now")
    start.add_argument("--note", default="", help="what is being done")
    for each in (start, end, verbs.add_parser("list", help="show those that have not ended")):
        add_cluster_arguments(each)
        each.add_argument("--json", action="store_true", help="print JSON")


def run(arguments: argparse.Namespace) -> int:
    with open_views(arguments) as views:
        hosts = Hosts(views)
        if arguments.verb == "start":
            since = moment(arguments.since) or hosts.now
            until, who = since + arguments.hours * 3600, getpass.getuser()
            found = hosts.start_maintenance(arguments.part, who, until, since, arguments.note)
        else:
            is_end = arguments.verb == "end"
            found = hosts.end_maintenance(arguments.part) if is_end else hosts.windows()
    rows = [asdict(each) | {"since": iso(each.since), "until": iso(each.until)} for each in found]
    if arguments.json:
        print_json([{key: row[key] for key in row if key != "verb"} for row in rows])
    else:
        lines = ["{part}  {since} to {until}  {who}  {note}".format_map(row) for row in rows]
        print_lines(map(str.rstrip, lines or ["There is no maintenance window."]))
    return 0
