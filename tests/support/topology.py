"""Small clusters as records, and a view of what the writer made of them."""

import numpy as np

from graphsvc.graph.clusters import begin_live
from graphsvc.graph.writer import TopologyWriter
from graphsvc.model.records import (
    Allocation,
    CableEnd,
    CableRecord,
    GpuRecord,
    JobRecord,
    Records,
    SeriesBatch,
    SeriesKey,
)


def port(switch, number):
    return CableEnd("switch", switch, str(number))


def cable(a, b, fabric="infiniband"):
    return CableRecord(a, b, fabric)


def rails(hosts=("a", "b"), gpus=2):
    """One leaf a rail, and one spine."""
    records = Records()
    for rail in range(gpus):
        leaf, device = f"leaf{rail}", f"mlx5_{rail}"
        records.cables.append(cable(port(leaf, 99), port("spine", rail)))
        for number, host in enumerate(hosts):
            uuid, pci = f"GPU-{host}{rail}", f"0000:1{rail}:00"
            records.gpus.append(GpuRecord(host, rail, uuid, pci, nics=(device,)))
            records.cables.append(cable(CableEnd("nic", host, device), port(leaf, number)))
    return records


def job(name="1", hosts=("a", "b"), status="running", start=100.0, gpus=(0, 1), **more):
    allocations = tuple(Allocation(host, gpus) for host in hosts)
    return JobRecord(name, status, start, allocations=allocations, **more)


def series(*refs, signal="clock", lane=""):
    keys = [SeriesKey(ref, lane) for ref in refs]
    return SeriesBatch(signal, keys, np.zeros(1), np.zeros((len(keys), 1)))


class Site:
    def __init__(self, database, cluster):
        self.database, self.cluster = database, cluster
        begin_live(database, cluster)
        self.restart()

    def restart(self):
        self.writer = TopologyWriter(self.database, self.cluster)

    def update(self, now=1000.0, **sources):
        return self.writer.update(sources, now)

    def query(self, text, **parameters):
        rows = self.database.run(text, {"cluster": self.cluster, **parameters}, write=True)
        return [tuple(row.values()) for row in rows]

    def nodes(self, kind, label="Part"):
        rows = self.query(
            f"MATCH (n:{label} {{cluster: $cluster}}) WHERE n.name STARTS WITH $kind "
            "RETURN n.name, properties(n)",
            kind=f"{kind}/",
        )
        return dict(rows)

    def history(self, kind, *properties, label="Part"):
        """Every relationship of a type, as its start, its end and the properties asked for."""
        rows = self.query(
            f"MATCH (a:{label} {{cluster: $cluster}})-[r:{kind}]->(b) WHERE a.name IS NOT NULL "
            "RETURN a.name, b.name, properties(r)"
        )
        return sorted(((a, b, *map(r.get, properties)) for a, b, r in rows), key=str)

    def current(self, kind, *properties):
        return [row[:-1] for row in self.history(kind, *properties, "until") if row[-1] is None]

    def everything(self):
        """With element ids, so that deleting and creating again shows."""
        return self.query(
            "MATCH (a:Part {cluster: $cluster}) WHERE a.name IS NOT NULL "
            "OPTIONAL MATCH (a)-[r]-(b) "
            "RETURN elementId(a) AS a, elementId(r) AS r, a {.*} AS x, r {.*} AS y, b {.*} AS z "
            "ORDER BY a, r"
        )
