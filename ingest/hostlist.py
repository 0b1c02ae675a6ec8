"""Slurm host lists, such as `gpu[001-004,007],login1`."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import groupby, product
from math import prod

from graphsvc.ingest.limits import MAX_HOSTS
from graphsvc.ingest.tables import spelled
from graphsvc.model import names
from graphsvc.model.errors import InputError, LimitError
from graphsvc.model.records import Problem

_ITEM = re.compile(r"(?:[^\[\],\s]|\[[^\[\]]*\])++")
_BRACKETS = re.compile(r"\[([^\[\]]*)\]")
_RANGE = re.compile(r"\s*([0-9]{1,18})(?:-([0-9]{1,18}))?\s*")
_MAX_NAME_LENGTH = 255
_CELL = re.compile(r"(?:[\w.:\[\]-]|[,;] *)+")  # words with only spaces between are a remark

# What tables call the column that names a host, the best first.
HOST_SPELLINGS = (
    *spelled("host node", "name id"),
    *("fqdn", "hosts", "nodes", "host_list", "node_list"),
    *spelled("server machine", "name id"),
)


def expand_hostlist(text: str, file: str = "", line: int | None = None) -> list[str]:
    """The names in the order written, zero padding kept. The place is for the error."""

    def refuse(cause: str, error: type[InputError] = InputError) -> InputError:
        return error(f"host list {text[:60]!r} {cause}", file, line)

    if re.search(r"[\[\]]", _BRACKETS.sub("", text)):
        raise refuse("has an unmatched bracket")
    hosts: list[str] = []
    for item in _ITEM.findall(text):
        pieces = _BRACKETS.split(item)
        if len(_BRACKETS.sub("0", item)) > _MAX_NAME_LENGTH:
            raise refuse(f"has a name longer than {_MAX_NAME_LENGTH} characters", LimitError)
        groups = [_ranges(piece) for piece in pieces[1::2]]
        if not all(groups):
            raise refuse("has a range that is not ascending numbers")
        size = prod(sum(len(numbers) for numbers, _ in group) for group in groups)
        if len(hosts) + size > MAX_HOSTS:
            raise refuse(f"expands to more than {MAX_HOSTS:,} names", LimitError)
        choices = [[piece] for piece in pieces]
        choices[1::2] = [
            [str(number).zfill(width) for numbers, width in group for number in numbers]
            for group in groups
        ]
        hosts.extend(map("".join, product(*choices)))
    return hosts


def compress_hostlist(hosts: Iterable[str]) -> str:
    """The reverse of `expand_hostlist`, sorted. Only a name's last digits become ranges."""
    numbers: dict[tuple[str, int], list[int]] = defaultdict(list)
    for host in set(hosts):
        stem = host.rstrip("0123456789")
        numbers[stem, len(host) - len(stem)].append(int(host[len(stem) :] or 0))
    items = []
    for (stem, width), found in sorted(numbers.items()):
        runs = groupby(enumerate(sorted(found)), key=lambda each: each[1] - each[0])
        spans = ([f"{number:0{width}}" for _, number in run] for _, run in runs)
        text = ",".join(span[0] + f"-{span[-1]}" * (len(span) > 1) for span in spans)
        items.append(stem + ("" if not width else text if len(found) == 1 else f"[{text}]"))
    return ",".join(items)


def hosts_in(cell: str, file: str, line: int | None, problems: list[Problem]) -> list[str]:
    """The hosts that a table's cell names. A cell that names none is added to `problems`."""
    if _CELL.fullmatch(cell):
        try:
            listed = expand_hostlist(cell.replace(";", ","), file, line)
            if hosts := [name for name in map(names.short_host, listed) if name]:
                return hosts
        except LimitError:
            raise
        except InputError:
            pass
    cause = f"{cell[:40]!r} is not a host name or a host list" if cell else "the row names no host"
    problems.append(Problem(file, cause, line))
    return []


def _ranges(text: str) -> list[tuple[range, int]]:
    """Each range with its padded width, or nothing if one is malformed."""
    ranges = []
    for piece in text.split(","):
        found = _RANGE.fullmatch(piece)
        if not found or not (numbers := range(int(found[1]), int(found[2] or found[1]) + 1)):
            return []
        ranges.append((numbers, len(found[1])))
    return ranges
