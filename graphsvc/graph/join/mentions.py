"""The parts that series and events speak of, some of which no other source knows."""

from collections.abc import Iterable

from graphsvc.graph.join import lookup
from graphsvc.graph.join.hardware import NAMELESS, Hardware, is_address
from graphsvc.graph.join.unjoined import Unjoined
from graphsvc.model.records import PartRef, Records, SeriesBatch


class Mentions:
    def __init__(self, hardware: Hardware) -> None:
        self._hardware = hardware
        self.names: dict[PartRef, str | None] = {}
        self._new: list[PartRef] = []
        self._trimmed_size = 0

    def add(self, refs: Iterable[PartRef]) -> bool:
        """Says whether any is new."""
        fresh = (ref for ref in dict.fromkeys(refs) if ref not in self.names)
        self._new = [ref for ref in fresh if ref.kind in lookup.KINDS]
        self.names |= dict.fromkeys(self._new)
        return bool(self._new)

    def trim(self, sources: Iterable[Records]) -> None:
        """Pods come and go, so those no longer spoken of are dropped once they have piled up."""
        if self._trimmed_size and len(self.names) > 2 * self._trimmed_size:
            current: set[PartRef] = set()
            for records in sources:
                current.update(event.part for event in records.events)
                current.update(key.part for batch in records.series for key in batch.keys)
            self.names = {ref: name for ref, name in self.names.items() if ref in current}
            self._trimmed_size = 0
        self._trimmed_size = self._trimmed_size or len(self.names)

    def learn_gpus(self) -> None:
        """GPUs come before the cables, since they tell hosts from switches."""
        gpus = [ref for ref in self._new if ref.kind == "gpu"]
        # A host that other sources know names a GPU better than an exporter's pod does.
        for ref in sorted(gpus, key=lambda ref: not self._hardware.find_host(ref.owner)):
            lookup.learn(self._hardware, ref)

    def learn_the_rest(self, batches: Iterable[SeriesBatch]) -> None:
        others = [ref for ref in self._new if ref.kind != "gpu"]
        for ref in sorted(others, key=lambda ref: ref.kind not in ("switch", "port")):
            lookup.learn(self._hardware, ref)
        for batch in batches:
            if batch.signal == "storage_wait":
                for key in batch.keys:
                    lookup.learn_storage(self._hardware, key.part, key.lane)

    def resolve(self, *, everything: bool) -> bool:
        """Says whether any name is new or different."""
        changed = False
        for ref in self.names if everything else self._new:
            name = lookup.find(self._hardware, ref)
            if name is None and self.names.get(ref):
                lookup.learn(self._hardware, ref)
                name = lookup.find(self._hardware, ref)
            changed = changed or name != self.names.get(ref)
            self.names[ref] = name
        self._new = []
        return changed

    def unjoined(self) -> Unjoined:
        unjoined = Unjoined()
        for ref, name in self.names.items():
            if name is None:
                spelling = " ".join(filter(None, ref[1:])) or "unnamed"
                unjoined.add(f"series or events that match no {ref.kind}", spelling)
        for gpu in self._hardware.stray_gpus:
            unjoined.add("GPUs listed without an index", gpu)
        for host in self._hardware.hosts:
            if host in NAMELESS or is_address(host):
                unjoined.add("hosts known only by an address or a default name", host)
        return unjoined
