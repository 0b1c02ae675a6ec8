"""Where people leave a host's name: in a shell prompt, or in the name of a file."""

import re
from pathlib import PurePath

from graphsvc.model import names

PROMPT = re.compile(
    r"^(?:\([\w.-]{1,40}\) )?\[?[\w.-]{1,40}@([\w.-]{1,80})[: ][^\n]{0,80}?[#$] ", re.M
)
_TOOL = re.compile(
    r"(?<![a-z\d])(?:dmesg(?:[-_]t)?|journal(?:ctl)?(?:[-_]k)?|kern(?:el)?(?:[-_]log)?|syslog|messages"
    r"|(?:nvidia[-_]?)?smi(?:[-_](?:q|query|topo|nvlink))?|nvlink|ibstat|ibv?[-_]?devinfo|ip[-_]?(?:link|addr)"
    r"|fabric[-_]?manager|systemctl|status|xids?|grep|out(?:put)?)(?![a-z\d])"
)
_HOST_NAME = re.compile(r"(?!xid|rank|job|run|try|case|incident|slurm)[a-z][a-z\d-]*\d[a-z\d-]*")


def host_in_path(file: str) -> str:
    """`n012` of `hosts/n012/log`, `n012/dmesg.txt` or `dmesg-n012.txt`; "" if there is none."""
    path = PurePath(file.lower())
    if path.parent.parent.name == "hosts":
        return names.short_host(path.parent.name)
    if not _TOOL.search(path.name):
        return ""
    guess = _TOOL.sub("", path.name.partition(".")[0]).strip("-_") or path.parent.name
    return guess if _HOST_NAME.fullmatch(guess) else ""
