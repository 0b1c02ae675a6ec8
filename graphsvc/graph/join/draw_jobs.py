"""Jobs as nodes and relationships."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import blake2b

import orjson

from graphsvc.graph.join.attempts import Attempt
from graphsvc.graph.join.drawing import Edge, Node, Properties, Relationship, known, own_facts
from graphsvc.graph.join.job_facts import JobFacts
from graphsvc.graph.join.placement import Rank
from graphsvc.graph.join.traffic import Flow
from graphsvc.model import names


@dataclass(slots=True)
class Layout:
    """One attempt's ranks. Its relationships are dated with the attempt when they are written."""

    nodes: list[Node]
    relationships: list[Relationship]

    def digest(self) -> str:
        content = [[node[:2] for node in self.nodes], self.relationships]
        return blake2b(orjson.dumps(content), digest_size=8).hexdigest()

    def dated(self, attempt: Attempt) -> Iterator[Relationship]:
        span = {"from": attempt.start, "until": attempt.end}
        return ((*each[:3], each[3] | span) for each in self.relationships)


def draw_job(
    job: str, attempts: list[Attempt], facts: JobFacts, unheard_since: float | None
) -> Node:
    properties: Properties = {}
    for record in facts.attempts:
        properties |= own_facts(record.facts) | known(scheduler=record.scheduler)
        properties["status"] = record.status
    if attempts:
        newest = attempts[-1]
        waiting = newest.end is not None and any(r.status == "pending" for r in facts.attempts)
        properties |= own_facts(newest.facts) | {
            "status": "pending" if waiting else newest.status,
            "start": newest.start or None,
            "end": newest.end,
            "gpus": newest.gpus,
        }
    return Node(
        names.job(job),
        properties | {"id": job, "caption": f"job {job}", "unheard_since": unheard_since},
    )


def draw_attempt(attempt: Attempt) -> Node:
    properties = {
        "job": attempt.job,
        "number": attempt.number,
        "status": attempt.status,
        "from": attempt.start,
        "until": attempt.end,
        "gpus": attempt.gpus,
        "hosts": attempt.hosts,
        "evidence": attempt.evidence,
        "layout": attempt.layout,
    } | known(scheduler=attempt.scheduler, source=attempt.source)
    return Node(
        attempt.name, properties, (Edge("HAS_ATTEMPT", names.job(attempt.job), timed=False),)
    )


def draw_layout(job: str, ranks: dict[int, Rank], flows: list[Flow], facts: JobFacts) -> Layout:
    name = {number: names.rank(job, number) for number in ranks}
    layout = Layout([], [])
    for number, rank in ranks.items():
        layout.nodes.append(_draw_rank(rank))
        if rank.gpu:
            layout.relationships.append(("RUNS_ON", name[number], rank.gpu.name, {}))
        elif rank.host:
            layout.relationships.append(("PLACED_ON", name[number], names.host(rank.host.host), {}))
    for node, members in _communicators(job, facts):
        layout.nodes.append(node)
        layout.relationships += [("MEMBER_OF", name[each], node.name, {}) for each in members]
    for sender, receiver, nic, peer_nic, channels, inferred in flows:
        traffic = {"nic": nic, "peer_nic": peer_nic, "channels": channels, "inferred": inferred}
        layout.relationships.append(("SENDS_TO", name[sender], name[receiver], traffic))
    return layout


def draw_bare_rank(job: str, number: int) -> Node:
    return Node(
        names.rank(job, number),
        {"caption": f"rank {number}", "job": job, "rank": number},
        (Edge("HAS_RANK", names.job(job), timed=False),),
    )


def _draw_rank(rank: Rank) -> Node:
    record = rank.record
    node = draw_bare_rank(record.job, record.rank)
    node.properties.update(
        inferred=rank.inferred,
        stage=record.stage,
        transport=record.transport or None,
        gpudirect=record.gpudirect,
    )
    return node


def _communicators(job: str, facts: JobFacts) -> Iterator[tuple[Node, list[int]]]:
    members: defaultdict[str, set[int]] = defaultdict(set)
    described = {each.id: each.description for each in facts.communicators if each.description}
    for each in facts.communicators:
        members[each.id].update(each.ranks)
    for key, ranks in members.items():
        properties = known(job=job, id=key, size=len(ranks), description=described.get(key))
        yield Node(f"communicator/{job}/{key}", properties), sorted(ranks)
