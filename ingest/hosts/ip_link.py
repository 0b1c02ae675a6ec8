"""`ip link` and `ip addr`: the state and MTU of each interface, and the host's addresses."""

import re

from graphsvc.ingest.hosts.transcript import Line, sections, transcript_source
from graphsvc.ingest.readings import Readings
from graphsvc.model.records import HostRecord, NicRecord, PartRef, Records

_OPENING = r"\d{1,6}: ([\w.-]+)(?:@\S+)?: <([\w,-]*)> mtu (\d{1,6})"
_INTERFACE = re.compile(rf"\s*{_OPENING}")
_ADDRESS = re.compile(r"\s*inet ([\d.]{7,15})/")
_MAC = re.compile(r"link/ether ([0-9a-f:]{17})")
# These carry no traffic between hosts, and several hosts give them the same address.
_LOCAL = re.compile(
    r"lo$|docker|veth|virbr|br-|cni|cali|flannel|cilium|lxc|tun|kube|nodelocal|usb|enx|idrac|bmc|tmfifo"
)


def _read(host: str, lines: list[Line]) -> Records:
    records, readings, addresses = Records(), Readings(), []
    for found, rows in sections(lines, _INTERFACE):
        name, flags = found[1], found[2].split(",")
        if _LOCAL.match(name):
            continue
        mac = _MAC.search(" ".join(row.text for row in rows[:2]))
        is_up = "LOWER_UP" in flags
        facts = {"up": is_up, "mtu": int(found[3])}
        records.nics.append(
            NicRecord(host, netdev=name, mac=mac[1] if mac else "", facts={**facts})
        )
        addresses += [address[1] for row in rows if (address := _ADDRESS.match(row.text))]
        readings.add("link_up", PartRef("nic", host, name), float(is_up))
        if is_up:
            records.events.append(rows[0].setting(host, "mtu", found[3], name))
        elif "UP" in flags:  # switched on, and yet without a carrier
            records.events.append(rows[0].event("port_down", PartRef("nic", host, name)))
    records.series = readings.batches()
    if host and addresses:
        records.hosts.append(HostRecord(host, aliases=tuple(addresses)))
    return records


SOURCE = transcript_source("ip-link", _OPENING, _read)
