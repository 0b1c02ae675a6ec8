"""Where traffic goes, and how back-pressure spreads against it.

A flow climbs to the lowest tier that joins its two leaves, with an equal share on each uplink.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from graphsvc.sim.cluster import NIC, Cluster, Flags, Floats, Ints

SPREAD_PER_HOP = 0.8  # buffers take up some of the pressure at each hop


@dataclass(frozen=True, slots=True)
class Flows:
    source: Ints  # NICs
    target: Ints
    weight: Floats  # the share of the source's traffic

    def only(self, chosen: Flags) -> "Flows":
        return Flows(self.source[chosen], self.target[chosen], self.weight[chosen])


class Network:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._switch, tier = cluster.end_switch, cluster.end_tier
        self._count = len(cluster.switches)
        self._leaf = self._switch[cluster.nic_ends + 1]
        far_tier = tier[np.arange(cluster.ends) ^ 1]
        self._rises = far_tier > tier
        self._uplinks = [np.flatnonzero(self._rises & (tier == t)) for t in range(1, tier.max())]
        self._fan_out = np.bincount(self._switch[self._rises & (tier > 0)], minlength=self._count)
        self._islands = [self._joined_by(self._uplinks[:t]) for t in range(len(self._uplinks))]
        self._hop = np.where(self._rises, tier, 2 * tier.max() - tier)  # its place along any path

    def load(self, flows: Flows) -> Floats:
        """The traffic that each end sends, where a NIC in a job sends 1."""
        load = np.zeros(self._cluster.ends)
        np.add.at(load, 2 * flows.source, flows.weight)
        np.add.at(load, 2 * flows.target + 1, flows.weight)
        for tier, uplinks in enumerate(self._uplinks):
            climbing = flows.only(self._climbs(flows, tier))
            load[uplinks] += self._spread(climbing.source, climbing.weight, tier)
            load[uplinks ^ 1] += self._spread(climbing.target, climbing.weight, tier)
        return load

    def behind(self, root: int, flows: Flows) -> Floats:
        """How hard each end is held back, from 0 to 1, when the queue of `root` is full."""
        feeding = self.load(flows.only(self._cross(root, flows))) > 0
        far_switch = self._switch[np.arange(self._cluster.ends) ^ 1]
        held, pressure = np.zeros(self._cluster.ends), np.zeros(self._count + 1)
        if self._switch[root] != NIC:
            pressure[self._switch[root]] = 1.0
        for hop in range(self._hop[root] - 1, -1, -1):
            ends = np.flatnonzero(feeding & (self._hop == hop))
            held[ends] = pressure[far_switch[ends]]
            np.maximum.at(pressure, self._switch[ends], held[ends] * SPREAD_PER_HOP)
        return held

    def senders(self, end: int, flows: Flows) -> Floats:
        """For the end of each NIC, how much of what `end` sends comes from that NIC."""
        crossing = flows.only(self._cross(end, flows))
        sent = np.bincount(2 * crossing.source, crossing.weight, self._cluster.ends)
        return np.asarray(sent, np.float64)

    def uplinks_above(self, nic: int) -> Ints:
        ends: Ints = np.flatnonzero(self._rises & (self._switch == self._leaf[nic]))
        return ends

    def _joined_by(self, tiers: list[Ints]) -> Ints:
        ends = np.concatenate([np.empty(0, np.int64), *tiers])
        edges = (np.ones(len(ends)), (self._switch[ends], self._switch[ends ^ 1]))
        graph = coo_matrix(edges, shape=(self._count, self._count))
        return np.asarray(connected_components(graph, directed=False)[1], np.int64)

    def _climbs(self, flows: Flows, tier: int) -> Flags:
        island = self._islands[tier]
        return np.asarray(island[self._leaf[flows.source]] != island[self._leaf[flows.target]])

    def _spread(self, nics: Ints, weight: Floats, tier: int) -> Floats:
        at = np.bincount(self._leaf[nics], weight, self._count)
        for uplinks in self._uplinks[: tier + 1]:
            share = at[self._switch[uplinks]] / self._fan_out[self._switch[uplinks]]
            at = np.bincount(self._switch[uplinks ^ 1], share, self._count)
        return np.asarray(share, np.float64)

    def _cross(self, end: int, flows: Flows) -> Flags:
        lower, nics = (end, flows.source) if self._rises[end] else (end ^ 1, flows.target)
        if self._switch[lower] == NIC:
            return np.asarray(nics == lower // 2)
        tier = int(self._cluster.end_tier[lower]) - 1
        below = np.arange(self._count) == self._switch[lower]
        for uplinks in reversed(self._uplinks[:tier]):
            below[self._switch[uplinks[below[self._switch[uplinks ^ 1]]]]] = True
        return np.asarray(self._climbs(flows, tier) & below[self._leaf[nics]])
