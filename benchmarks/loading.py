"""How fast a cluster is loaded, beside the bare driver writing the same graph by UNWIND.

python benchmarks/loading.py [--gpus 4032] [--rounds 3]
"""

import argparse
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from statistics import median

import numpy as np

from graphsvc.graph.clusters import begin_snapshot, drop_cluster
from graphsvc.graph.connection import connect
from graphsvc.graph.database import Database, Row
from graphsvc.graph.sync import BATCH
from graphsvc.graph.writer import TopologyWriter
from graphsvc.model.records import (
    Allocation,
    CableEnd,
    CableRecord,
    GpuRecord,
    HostRecord,
    JobRecord,
    PartRef,
    Records,
    SeriesBatch,
    SeriesKey,
)

RAILS, TRAYS, RACKS_IN_POD = 4, 18, 4
NOW = 1_800_000_000.0

Graph = tuple[dict[str, list[Row]], dict[tuple[str, str, str], list[Row]]]


def cluster_of(gpus: int) -> dict[str, Records]:
    """NVL72 racks on three tiers without oversubscription, under one job, with GPU series."""
    hardware = Records()
    ports: defaultdict[str, int] = defaultdict(int)

    def port(switch: str) -> CableEnd:
        ports[switch] += 1
        return CableEnd("switch", switch, str(ports[switch]))

    for number in range(gpus // RAILS):
        host, (rack, tray) = f"n{number:05}", divmod(number, TRAYS)
        hardware.hosts.append(HostRecord(host, f"r{rack:03}", nvlink_domain=f"block{rack:03}"))
        for rail in range(RAILS):
            device = f"mlx5_{rail}"
            hardware.gpus.append(GpuRecord(host, rail, f"GPU-{host}-{rail}", nics=(device,)))
            leaf, spine = f"leaf-{rack}-{rail}", f"spine-{rack // RACKS_IN_POD}-{tray}"
            pairs = [
                (CableEnd("nic", host, device), port(leaf)),
                (port(leaf), port(spine)),
                (port(spine), port(f"core-{tray}-{rail}")),
            ]
            hardware.cables += [CableRecord(a, b, "infiniband", 400.0) for a, b in pairs]
    allocations = tuple(Allocation(each.host, gpu_count=RAILS) for each in hardware.hosts)
    keys = [SeriesKey(PartRef("gpu", g.host, str(g.index), g.uuid)) for g in hardware.gpus]
    series = SeriesBatch("clock", keys, np.array([NOW]), np.ones((len(keys), 1)))
    return {
        "hardware": hardware,
        "slurm": Records(jobs=[JobRecord("1", "running", NOW - 600, allocations=allocations)]),
        "prometheus": Records(series=[series]),
    }


def read_back(database: Database, cluster: str) -> Graph:
    nodes, relationships = defaultdict(list), defaultdict(list)
    for label in ("Part", "Attempt", "Device"):
        match = f"MATCH (a:{label} {{cluster: $cluster}}) WHERE a.name IS NOT NULL "
        for row in database.run(match + "RETURN labels(a) AS l, a {.*} AS a", {"cluster": cluster}):
            nodes[":".join(row["l"])].append(row["a"])
        for row in database.run(
            match + "MATCH (a)-[r]->(b) "
            "RETURN type(r) AS type, b:Part AS part, a.name AS a, b.name AS b, r {.*} AS r",
            {"cluster": cluster},
        ):
            relationships[row.pop("type"), label, "Part" if row.pop("part") else "Attempt"].append(
                row
            )
    return nodes, relationships


def batches(rows: list[Row]) -> Iterator[list[Row]]:
    return (rows[start : start + BATCH] for start in range(0, len(rows), BATCH))


def bare(database: Database, graph: Graph, by_id: bool, cluster: str) -> None:
    """Rows that are ready beforehand, created with no joining and no comparing."""
    nodes, relationships = graph
    ids: dict[str, str] = {}
    with database.driver.session(database=database.address.database) as session:
        for labels, rows in nodes.items():
            create = f"UNWIND $rows AS row CREATE (n:{labels}) SET n = row "
            for batch in batches([row | {"cluster": cluster} for row in rows]):
                if by_id:
                    made = session.run(create + "RETURN collect(elementId(n))", rows=batch).value()
                    ids.update(zip((row["name"] for row in batch), made[0], strict=True))
                else:
                    session.run(create, rows=batch).consume()
        for (kind, start, end), rows in relationships.items():
            ends = (
                f"MATCH (a:{start} {{cluster: $cluster, name: row.a}}) "
                f"MATCH (b:{end} {{cluster: $cluster, name: row.b}})"
            )
            if by_id:
                ends = "MATCH (a) WHERE elementId(a) = row.a MATCH (b) WHERE elementId(b) = row.b"
                rows = [{"a": ids[row["a"]], "b": ids[row["b"]], "r": row["r"]} for row in rows]
            create = f"UNWIND $rows AS row {ends} CREATE (a)-[r:{kind}]->(b) SET r = row.r"
            for batch in batches(rows):
                session.run(create, rows=batch, cluster=cluster).consume()


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def in_a_new_cluster(database: Database, load: Callable[[str], object]) -> float:
    cluster = f"benchmark-{uuid.uuid4().hex[:8]}"
    begin_snapshot(database, cluster)
    try:
        return seconds(partial(load, cluster))
    finally:
        drop_cluster(database, cluster)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpus", type=int, default=4032)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    sources = cluster_of(arguments.gpus)
    graphs: list[Graph] = []

    def updates(cluster: str) -> None:
        writer = TopologyWriter(database, cluster)
        writer.update(sources, NOW)
        graphs.append(read_back(database, cluster))
        small = JobRecord("2", "running", NOW, allocations=(Allocation("n00000", (0,)),))
        more = sources | {"slurm": Records(jobs=[*sources["slurm"].jobs, small])}
        for title, update in (
            ("an unchanged cycle", partial(writer.update, sources, NOW)),
            ("a new small job", partial(writer.update, more, NOW)),
            ("a restart", partial(TopologyWriter(database, cluster).update, more, NOW)),
        ):
            print(f"{title}: {seconds(update) * 1000:,.1f} ms")

    with connect() as database:
        in_a_new_cluster(database, updates)
        loads: dict[str, Callable[[str], object]] = {
            "graphsvc": lambda cluster: TopologyWriter(database, cluster).update(sources, NOW),
            "bare, ends by name": partial(bare, database, graphs[0], False),
            "bare, ends by element id": partial(bare, database, graphs[0], True),
        }
        rounds = [
            {title: in_a_new_cluster(database, load) for title, load in loads.items()}
            for _ in range(arguments.rounds)
        ]
    nodes, relationships = (sum(map(len, rows.values())) for rows in graphs[0])
    print(f"{arguments.gpus:,} GPUs: {nodes:,} nodes, {relationships:,} relationships")
    for title in loads:
        took = median(each[title] for each in rounds)
        ratio = median(each[title] / each["graphsvc"] for each in rounds)
        print(f"{title}: {took:.2f} s; graphsvc reaches {ratio:.2f} of this rate")


if __name__ == "__main__":
    main()
