"""What the graph widget draws: parts on a grid of columns and rows, and the lines between them."""

from collections.abc import Container
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal, TypeAlias

from graphsvc.model import names
from graphsvc.service.views import Neighbour, Part, StoredIncident
from graphsvc.web.links import Links
from graphsvc.web.wording import count, harm, part_kind, part_label, sentence

Role: TypeAlias = Literal["plain", "root", "harmed", "victims", "symptom", "focus"]

_MOST_OTHER_JOBS = 2
_MOST_SYMPTOMS = 2
_MOST_NEIGHBOURS = 8


@dataclass(slots=True)
class Node:
    id: str
    icon: str
    label: str
    role: Role
    column: float
    row: int
    href: str | None


@dataclass(slots=True)
class Edge:
    source: str
    target: str
    label: str = ""
    role: Literal["path", "aside", "branch"] = "aside"


@dataclass(slots=True)
class Drawing:
    nodes: list[Node] = field(default_factory=list)
    edges: list[Edge] = field(default_factory=list)

    def has(self, name: str) -> bool:
        return any(node.id == name for node in self.nodes)

    def add(
        self, name: str, role: Role, column: float, row: int, links: Links | None, detail: str = ""
    ) -> None:
        title, label = sentence(part_kind(name)), part_label(name).replace(" – ", "\n")
        text = f"{title} {label}\n{detail}" if detail else f"{title}\n{label}"
        href = links.part(name) if links else None
        self.nodes.append(Node(name, names.kind_of(name), text, role, column, row, href))


def incident_drawing(
    incident: StoredIncident, links: Links | None, place: str | None = None
) -> Drawing:
    """The path runs along the first row. Victims, other jobs and symptoms hang below it.

    `place` is the GPU or host of a root that is a rank.
    """
    drawing = Drawing()
    harms = {names.job(each.job_id): harm(each.state, each.slowdown) for each in incident.victims}
    stops = _stops(incident.path or [incident.root], incident.root)
    for column, (name, _) in enumerate(stops):
        role: Role = "root" if name == incident.root else "harmed" if name in harms else "plain"
        drawing.add(name, role, column, 0, links, harms.get(name, ""))
    for (before, _), (name, ports) in pairwise(stops):
        drawing.edges.append(Edge(before, name, ports, "path"))
    if far_end := place or _far_end(incident):
        is_port = names.kind_of(far_end) == "port"
        name = names.switch(names.owner_of(far_end)) if is_port else far_end
        if not drawing.has(name):
            drawing.add(name, "plain", len(stops), 0, links)
            drawing.edges.append(Edge(incident.root, name, _ports([far_end])))
    _add_victims(drawing, incident, links)
    _add_around_root(drawing, incident, harms, len(stops) - 1, links)
    return drawing


def neighbour_drawing(
    part: Part, neighbours: list[Neighbour], links: Links, roots: Container[str] = ()
) -> Drawing:
    """Only the `roots` of open incidents are red: an anomaly alone is no cause."""

    def role(each: Part, sound: Role) -> Role:
        return "root" if each.name in roots else "symptom" if each.anomalous else sound

    drawing = Drawing()
    shown = list({each.part.name: each.part for each in neighbours}.values())[:_MOST_NEIGHBOURS]
    drawing.add(part.name, role(part, "focus"), (len(shown) - 1) / 2, 1, links)
    for column, other in enumerate(shown):
        drawing.add(other.name, role(other, "plain"), column, 0, links)
        drawing.edges.append(Edge(part.name, other.name, role="branch"))
    return drawing


def _stops(path: list[str], root: str) -> list[tuple[str, str]]:
    """Each device, with the ports that lead to it. Sound cables and ports become its line."""
    stops: dict[str, str] = {}
    passed: list[str] = []
    for name in path:
        if name != root and names.kind_of(name) in ("port", "link"):
            passed.append(name)
        else:
            stops.setdefault(name, _ports(passed))
            passed = []
    stops.setdefault(root, "")
    return list(stops.items())


def _ports(parts: list[str]) -> str:
    numbers = [names.local_of(name) for name in parts if names.kind_of(name) == "port"]
    return f"port {' → '.join(numbers)}" if numbers else ""


def _ends(incident: StoredIncident) -> list[str]:
    return [incident.ticket[end] for end in ("end_a", "end_b") if end in incident.ticket]


def _far_end(incident: StoredIncident) -> str | None:
    beyond = [end for end in _ends(incident) if end not in incident.path]
    return beyond[0] if len(beyond) == 1 and names.kind_of(incident.root) == "link" else None


def _add_victims(drawing: Drawing, incident: StoredIncident, links: Links | None) -> None:
    job = drawing.nodes[0].id
    victim = next((each for each in incident.victims if names.job(each.job_id) == job), None)
    if victim is None or job == incident.root or victim.gpus <= len(incident.ranks):
        return
    others = victim.gpus - len(incident.ranks)
    label = count(others, "other rank" if incident.ranks else "rank") + " affected"
    label += f"\non {count(victim.hosts, 'host')}" if victim.hosts else ""
    href = links.part(job) if links else None
    drawing.nodes.append(Node("victims", "victims", label, "victims", 0.6, 1, href))
    drawing.edges.append(Edge(job, "victims"))


def _add_around_root(
    drawing: Drawing,
    incident: StoredIncident,
    harms: dict[str, str],
    root_column: int,
    links: Links | None,
) -> None:
    jobs = [name for name in harms if not drawing.has(name)]
    cited = dict.fromkeys(each.part for each in incident.evidence if each.part)
    known = {*incident.path, *_ends(incident), *harms}
    symptoms = [name for name in cited if name not in known and not drawing.has(name)]
    symptoms = symptoms[:_MOST_SYMPTOMS]
    jobs, more = jobs[:_MOST_OTHER_JOBS], jobs[_MOST_OTHER_JOBS:]
    width = len(jobs) + len(symptoms) + bool(more)
    first = max(root_column - width + 0.4, 1.6 if drawing.has("victims") else 0.6)
    for offset, name in enumerate(jobs + symptoms):
        role: Role = "harmed" if name in harms else "symptom"
        drawing.add(name, role, first + offset, 1, links, harms.get(name, ""))
        drawing.edges.append(Edge(incident.root, name))
    if more:
        label = count(len(more), "more job")
        drawing.nodes.append(Node("more", "victims", label, "victims", first + width - 1, 1, None))
        drawing.edges.append(Edge(incident.root, "more"))
