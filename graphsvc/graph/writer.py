"""The one writer of a cluster's topology and placement."""

from collections.abc import Mapping
from itertools import chain

from graphsvc.graph.changes import Changes
from graphsvc.graph.database import Database
from graphsvc.graph.job_writer import JobWriter
from graphsvc.graph.join import draw_hardware
from graphsvc.graph.join.fabric import Fabric
from graphsvc.graph.join.hardware import Hardware
from graphsvc.graph.join.mentions import Mentions
from graphsvc.graph.join.unjoined import Unjoined
from graphsvc.graph.joined import Hosts, Joined
from graphsvc.graph.recall import recall
from graphsvc.graph.sync import Sync
from graphsvc.model.records import Records, SeriesBatch

__all__ = ["Joined", "TopologyWriter"]


class TopologyWriter:
    def __init__(self, database: Database, cluster: str) -> None:
        self._database, self._cluster = database, cluster
        self._state: _State | None = None

    def update(self, sources: Mapping[str, Records], now: float) -> Joined:
        """Brings the graph up to date with each source's latest good records."""
        # If the update fails halfway, the next one starts again from what the graph holds.
        state, self._state = self._state or _State(self._database, self._cluster), None
        joined = state.update(sources, now)
        self._state = state
        return joined


class _State:
    def __init__(self, database: Database, cluster: str) -> None:
        self._database, self._cluster = database, cluster
        (stored,) = database.read("read/cluster_state", cluster=cluster)
        self._unjoined: list[str] = stored["unjoined"]
        self._sync = Sync(database, cluster, empty=stored["empty"])
        self._hardware = Hardware()
        self._fabric = Fabric(self._hardware)
        if not stored["empty"]:
            self._hardware, self._fabric = recall(database, cluster)
        self._jobs = JobWriter(database, cluster, self._sync, self._hardware)
        self._mentions = Mentions(self._hardware)
        self._hosts, self._changes = Hosts(self._hardware), Changes()
        self._cabling: dict[str, Records] = {}
        self._first = True

    def update(self, sources: Mapping[str, Records], now: float) -> Joined:
        hardware = self._hardware
        self._add_hardware(sources)
        rewire = self._read_cabling(sources) or bool(hardware.changed_hosts) or self._first
        self._jobs.read(sources)
        batches, mentioned = self._read_mentions(sources)
        self._mentions.learn_gpus()
        if hardware.changed_hosts:
            hardware.add_gpus(hardware.stray_gpus.values())
        removed = self._fabric.rewire(self._all_cabling(), now) if rewire else []
        self._mentions.learn_the_rest(batches)
        plans = self._jobs.plan(sources, now, rewired=rewire)
        grew = rewire or bool(hardware.changed_hosts or hardware.changed_switches)
        renamed = self._mentions.resolve(everything=grew)
        if grew or hardware.changed_hosts:
            self._hosts = Hosts(hardware)
        self._sync.run("write/close_links", removed, now=now)
        self._sync.forget(removed)
        self._write_hardware(now, everything=rewire)
        self._jobs.write(plans, self._fabric, now)
        if grew or plans or mentioned:
            self._store_unjoined()
        changed = self._sync.finish() or renamed or self._first
        self._first = False
        jobs = None if grew or renamed else frozenset(plan.job for plan in plans)
        mentions = self._mentions.names
        return Joined(hardware, self._hosts, self._sync, mentions, self._unjoined, changed, jobs)

    def _add_hardware(self, sources: Mapping[str, Records]) -> None:
        news = Records()
        for source, records in sources.items():
            for key in ("hosts", "nics", "gpus"):
                if self._changes.is_news((source, key), getattr(records, key)):
                    getattr(news, key).extend(getattr(records, key))
        self._hardware.add_hosts(news.hosts)
        self._hardware.add_nics(news.nics)
        self._hardware.add_gpus(news.gpus)

    def _read_cabling(self, sources: Mapping[str, Records]) -> bool:
        """A source that is absent or has come back empty keeps what it last said."""
        changed = False
        for source, records in sources.items():
            for key in ("switches", "cables", "tree"):
                items = getattr(records, key)
                if items and self._changes.is_news((source, key), items):
                    # The newest report goes last, where it wins.
                    self._cabling[source] = self._cabling.pop(source, Records())
                    setattr(self._cabling[source], key, items)
                    changed = True
        return changed

    def _all_cabling(self) -> Records:
        cabling = Records()
        for records in self._cabling.values():
            cabling.extend(records)
        return cabling

    def _read_mentions(self, sources: Mapping[str, Records]) -> tuple[list[SeriesBatch], bool]:
        """Returns the batches whose keys are news, and whether the parts spoken of have changed."""
        batches = [
            batch
            for source, records in sources.items()
            for position, batch in enumerate(records.series)
            if self._changes.is_news((source, position), batch.keys)
        ]
        events = [
            event
            for source, records in sources.items()
            if self._changes.is_news((source, "events"), records.events)
            for event in records.events
        ]
        # The metrics of one exporter share their list of keys.
        keys = chain.from_iterable({id(batch.keys): batch.keys for batch in batches}.values())
        if grew := self._mentions.add(chain((key.part for key in keys), (e.part for e in events))):
            self._mentions.trim(sources.values())
        return batches, grew

    def _write_hardware(self, now: float, *, everything: bool) -> None:
        hardware, fabric = self._hardware, self._fabric
        hosts = hardware.hosts if everything else hardware.changed_hosts & hardware.hosts.keys()
        switches = hardware.switches if everything else hardware.changed_switches
        nodes = chain(
            draw_hardware.draw_cables(fabric) if everything else (),
            draw_hardware.draw_switches(fabric, (hardware.switches[name] for name in switches)),
            draw_hardware.draw_hosts(hardware, fabric, (hardware.hosts[name] for name in hosts)),
        )
        self._sync.write(nodes, now)
        hardware.changed_hosts.clear()
        hardware.changed_switches.clear()

    def _store_unjoined(self) -> None:
        unjoined = Unjoined()
        for part in (self._fabric.unjoined, self._mentions.unjoined(), self._jobs.unjoined()):
            unjoined.extend(part)
        if (lines := unjoined.lines()) != self._unjoined:
            self._database.write("write/set_unjoined", cluster=self._cluster, unjoined=lines)
            self._unjoined = lines
