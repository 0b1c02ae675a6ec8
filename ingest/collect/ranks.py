"""Gathers what step records say of each rank, a few rows at a time."""

from collections.abc import Container
from dataclasses import replace

from graphsvc.model.records import CommunicatorRecord, RankRecord, Records


class Ranks:
    __slots__ = ("_groups", "_ranks")  # each watched file has one

    def __init__(self) -> None:
        self._ranks: dict[tuple[str, int], RankRecord] = {}
        self._groups: dict[tuple[str, str], CommunicatorRecord] = {}

    def add(self, records: Records) -> None:
        for rank in records.ranks:
            if rank.host or (rank.job, rank.rank) not in self._ranks:
                self._ranks[rank.job, rank.rank] = rank
        self._groups |= {(each.job, each.id): each for each in records.communicators}

    def without(self, jobs: Container[str]) -> Records:
        """Forgets those jobs, and gives what is left."""
        self._ranks = {key: each for key, each in self._ranks.items() if key[0] not in jobs}
        self._groups = {key: each for key, each in self._groups.items() if key[0] not in jobs}
        return self.of(Records())

    def of(self, samples: Records) -> Records:
        """The samples, with every rank and process group so far."""
        ranks, groups = list(self._ranks.values()), list(self._groups.values())
        return replace(samples, ranks=ranks, communicators=groups)
