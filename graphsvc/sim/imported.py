"""A cluster on a real fabric, read from `ibnetdiscover` output."""

from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from graphsvc.ingest.document import document_from_path
from graphsvc.ingest.fabric import ibnetdiscover
from graphsvc.model.errors import InputError
from graphsvc.model.records import CableRecord
from graphsvc.sim.cluster import NIC, Cluster
from graphsvc.sim.fat_tree import HGX_HOSTS_PER_RACK
from graphsvc.sim.scenario import SMALLEST_CLUSTER

GPUS_PER_HOST = 8
UNKNOWN_GBPS = 400.0


def import_cluster(path: Path) -> Cluster:
    """Keeps the switches, their ports and cables, and the hosts that have the usual NIC count."""
    cables = ibnetdiscover.SOURCE.parse(document_from_path(path)).records.cables
    hosts = _gpu_hosts(cables)
    if len(hosts) * GPUS_PER_HOST < SMALLEST_CLUSTER:
        raise InputError("has too few named hosts on switches to simulate", str(path))
    host_cables = [cable for own in hosts.values() for cable in own]
    trunks = [cable for cable in cables if cable.a.kind == cable.b.kind == "switch"]
    tiers = _tiers({cable.b.owner for cable in host_cables}, trunks)
    number = {switch: index for index, switch in enumerate(tiers)}

    ends = [end for c in host_cables for end in ((NIC, 1), (number[c.b.owner], int(c.b.local)))]
    trunks = [cable for cable in trunks if cable.a.owner in tiers]
    for cable in trunks:
        lower_first = sorted((cable.a, cable.b), key=lambda end: tiers[end.owner])
        ends += [(number[end.owner], int(end.local)) for end in lower_first]
    end_switch, end_port = np.array(ends).T
    return Cluster(
        fabric="ib",
        hosts=list(hosts),
        gpus_per_host=GPUS_PER_HOST,
        nics_per_host=len(host_cables) // len(hosts),
        host_rack=np.arange(len(hosts)) // HGX_HOSTS_PER_RACK,
        host_building=np.zeros(len(hosts), np.int64),
        switches=list(tiers),
        switch_tier=np.array(list(tiers.values())),
        end_switch=end_switch,
        end_port=end_port,
        cable_gbps=np.array([cable.gbps or UNKNOWN_GBPS for cable in host_cables + trunks]),
    )


def _gpu_hosts(cables: list[CableRecord]) -> dict[str, list[CableRecord]]:
    """Each host's cables, with the NIC as end `a`."""
    by_host = defaultdict(list)
    for cable in cables:
        for nic, port in ((cable.a, cable.b), (cable.b, cable.a)):
            if nic.kind == "nic" and nic.owner and port.kind == "switch":
                by_host[nic.owner].append(CableRecord(nic, port, cable.fabric, cable.gbps))
    counts = Counter(len(own) for own in by_host.values())
    usual = max(counts, key=lambda count: count * counts[count], default=0)
    return {
        host: sorted(own, key=lambda cable: (len(cable.a.description), cable.a.description))
        for host, own in sorted(by_host.items())
        if len(own) == usual
    }


def _tiers(leaves: set[str], trunks: list[CableRecord]) -> dict[str, int]:
    """Each switch's distance from the hosts."""
    pairs = [(cable.a.owner, cable.b.owner) for cable in trunks]
    pairs += [(b, a) for a, b in pairs]
    tiers: dict[str, int] = {}
    frontier, tier = leaves, 1
    while frontier:
        tiers |= dict.fromkeys(sorted(frontier), tier)
        frontier, tier = {b for a, b in pairs if a in frontier and b not in tiers}, tier + 1
    return tiers
