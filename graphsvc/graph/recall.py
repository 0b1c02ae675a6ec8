"""Reads back the hardware that the graph holds, so that a restart forgets no name and no cable."""

from graphsvc.graph.database import Database, Row
from graphsvc.graph.join.cable_ends import NO_HOST
from graphsvc.graph.join.fabric import Cable, Fabric
from graphsvc.graph.join.hardware import Hardware
from graphsvc.model import names
from graphsvc.model.records import GpuRecord, HostRecord, NicRecord


def recall(database: Database, cluster: str) -> tuple[Hardware, Fabric]:
    hardware = Hardware()
    _recall_hosts(hardware, database.read("read/stored_hosts", cluster=cluster))
    for row in database.read("read/stored_switches", cluster=cluster):
        switch = hardware.switch(names.id_of(row["name"]))
        switch.ports.update(map(names.local_of, row["ports"]))
        if row["guid"]:
            switch.guid = row["guid"]
            hardware.switch_by_guid[switch.guid] = switch
    (stored,) = database.read("read/stored_cables", cluster=cluster)
    cables = [
        Cable(name, tuple(a), tuple(b), fabric, gbps, coarse=coarse, missing_since=missing_since)
        for name, (a, b), fabric, gbps, coarse, missing_since in stored["cables"]
    ]
    return hardware, Fabric(hardware, cables)


def _recall_hosts(hardware: Hardware, rows: list[Row]) -> None:
    # A host that was first known by its address has since been joined to its name.
    aliases = {NO_HOST, *(alias for row in rows for alias in row["aliases"])}
    hosts = {host: row for row in rows if (host := names.id_of(row["name"])) not in aliases}
    hardware.add_hosts(
        [
            HostRecord(host, row["rack"], row["building"], row["domain"], tuple(row["aliases"]))
            for host, row in hosts.items()
        ]
    )
    for host, row in hosts.items():
        hardware.add_nics(
            NicRecord(host, names.local_of(name), netdev, (guid,) if guid else (), mac)
            for name, netdev, guid, mac in row["nics"]
        )
        hardware.add_gpus(
            GpuRecord(
                host,
                index,
                uuid,
                pci,
                clique,
                nvlink,
                tuple(map(names.local_of, nics)),
                {"serial": serial},
            )
            for index, uuid, pci, clique, nvlink, nics, serial in row["gpus"]
        )
    hardware.reported_addresses.clear()
