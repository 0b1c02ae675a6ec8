"""Slurm's `topology.conf` and `topology.yaml`: a tree of switches, or NVLink blocks."""

import re
from typing import Any

import yaml

from graphsvc.ingest.hostlist import expand_hostlist
from graphsvc.ingest.limits import MAX_HOSTS, MAX_NESTING
from graphsvc.ingest.source import Document, Parsed, Source
from graphsvc.model import names
from graphsvc.model.errors import InputError, LimitError
from graphsvc.model.records import HostRecord, Problem, Records, TreeSwitchRecord

_CONF = re.compile(r"^[ \t]*(?:SwitchName|BlockName)[ \t]*=", re.I | re.M)
_SETTING = re.compile(r'\b(\w+) ?= ?(?:"([^"]*)"|(\S*))')
_YAML = re.compile(r"^[ \t-]*topology[ \t]*:", re.M)
_YAML_KIND = re.compile(r"^[ \t-]*(?:tree|block|flat|ring|torus3d)[ \t]*:", re.M)
_YAML_START = re.compile(r"^(?:---|[ \t]*- )", re.M)
_MAX_MENTIONS = 10 * MAX_HOSTS  # a host may hang below several switches


class _Topology:
    def __init__(self, file: str) -> None:
        self.records = Records()
        self._file = file
        self._mentions = 0

    def add(self, settings: dict[str, str], line: int | None = None) -> None:
        try:
            hosts = tuple(map(names.short_host, self._expand(settings.get("nodes", ""), line)))
            below = tuple(self._expand(settings.get("switches", ""), line))
        except LimitError:
            raise
        except InputError as error:
            self.records.problems.append(Problem(self._file, error.cause, line))
            return
        if block := settings.get("blockname"):
            self.records.hosts += [HostRecord(host, nvlink_domain=block) for host in hosts]
        elif (switch := settings.get("switchname")) and (hosts or below):
            self.records.tree.append(TreeSwitchRecord(switch, hosts, below))
        else:
            cause = "a switch or block has no name, or nothing below it"
            self.records.problems.append(Problem(self._file, cause, line))

    def parsed(self, format_name: str) -> Parsed:
        records = self.records
        if not records.tree and not records.hosts:
            first = next(iter(records.problems), Problem("", "has no tree and no blocks"))
            raise InputError(first.cause, self._file, first.line)
        hosts = {each.host for each in records.hosts}.union(*(s.hosts for s in records.tree))
        counts = {
            "switches": len({switch.name for switch in records.tree}),
            "nvlink_domains": len({host.nvlink_domain for host in records.hosts}),
            "hosts": len(hosts),
        }
        return Parsed(format_name, records, {name: n for name, n in counts.items() if n})

    def _expand(self, text: str, line: int | None) -> list[str]:
        expanded = expand_hostlist(text, self._file, line)
        self._mentions += len(expanded)
        if self._mentions > _MAX_MENTIONS:
            raise LimitError(f"expands to more than {_MAX_MENTIONS:,} names", self._file, line)
        return expanded


def _parse_conf(document: Document) -> Parsed:
    topology = _Topology(document.origin.file)
    continued = ""
    for number, line in enumerate(document.lines(), 1):
        line = line.partition("#")[0].strip()
        if line.endswith("\\"):
            continued += line[:-1]
            continue
        line, continued = continued + line, ""
        if _CONF.match(line):
            settings = {key.lower(): quoted or bare for key, quoted, bare in _SETTING.findall(line)}
            topology.add(settings, number)
    return topology.parsed(CONF_SOURCE.format)


def _parse_yaml(document: Document) -> Parsed:
    topology = _Topology(document.origin.file)
    entries = sorted(
        _mappings(_load_yaml(document)),
        key=lambda entry: str(entry.get("cluster_default")).lower() != "true",
    )
    # Several topologies describe the same hosts; the default one of each kind is taken.
    for switch in _members(entries, "tree", "switches"):
        topology.add(_settings(switch, switchname="switch", switches="children", nodes="nodes"))
    for block in _members(entries, "block", "blocks"):
        topology.add(_settings(block, blockname="block", nodes="nodes"))
    return topology.parsed(YAML_SOURCE.format)


def _load_yaml(document: Document) -> Any:
    text, file = document.text(), document.origin.file
    start = found.start() if (found := _YAML_START.search(text)) else 0
    text = "\n" * text.count("\n", 0, start) + text[start:]
    try:
        depth = 0
        for event in yaml.parse(text, yaml.BaseLoader):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_NESTING:
                raise LimitError(f"YAML is nested more than {MAX_NESTING} deep", file)
        return yaml.load(text, yaml.BaseLoader)  # builds only strings, so 007 keeps its zeros
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        cause = f"not valid YAML: {getattr(error, 'problem', 'a control character')}"
        raise InputError(cause, file, mark and mark.line + 1) from error


def _mappings(value: Any) -> list[dict[str, Any]]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def _members(entries: list[dict[str, Any]], kind: str, key: str) -> list[dict[str, Any]]:
    section: dict[str, Any] = next(
        (entry[kind] for entry in entries if isinstance(entry.get(kind), dict)), {}
    )
    return _mappings(section.get(key))


def _settings(member: dict[str, Any], **keys: str) -> dict[str, str]:
    return {name: member[key] for name, key in keys.items() if isinstance(member.get(key), str)}


def _is_yaml(document: Document) -> bool:
    head = document.head
    return "topology" in head and bool(_YAML.search(head) and _YAML_KIND.search(head))


CONF_SOURCE = Source("slurm-topology", lambda doc: bool(_CONF.search(doc.head)), _parse_conf)
YAML_SOURCE = Source("slurm-topology-yaml", _is_yaml, _parse_yaml)
