"""Reads this host's RDMA devices from sysfs, under node_exporter's metric names."""

import re
from collections.abc import Iterator
from pathlib import Path

from graphsvc.agent.exposition import Sample

_PREFIX = "node_infiniband_"
_COUNTERS = {
    "counters/port_rcv_data": "port_data_received_bytes_total",
    "counters/port_xmit_data": "port_data_transmitted_bytes_total",
    "counters/port_rcv_packets": "port_packets_received_total",
    "counters/port_xmit_packets": "port_packets_transmitted_total",
    "counters/port_xmit_wait": "port_transmit_wait_total",
    "counters/symbol_error": "symbol_error_total",
    "counters/link_downed": "link_downed_total",
    "counters/link_error_recovery": "link_error_recovery_total",
    "counters/port_rcv_errors": "port_errors_received_total",
    "counters/port_xmit_discards": "port_discards_transmitted_total",
    "counters/port_rcv_remote_physical_errors": "port_receive_remote_physical_errors_total",
    "counters/local_link_integrity_errors": "local_link_integrity_errors_total",
    "counters/excessive_buffer_overrun_errors": "excessive_buffer_overrun_errors_total",
    "hw_counters/np_cnp_sent": "np_cnp_packets_sent_total",
    "hw_counters/np_ecn_marked_roce_packets": "np_ecn_marked_roce_packets_received_total",
    "hw_counters/rp_cnp_handled": "rp_cnp_packets_handled_total",
    "hw_counters/out_of_buffer": "out_of_buffer_drops_total",
    "hw_counters/out_of_sequence": "out_of_sequence_packets_received_total",
    "hw_counters/packet_seq_err": "packet_sequence_errors_total",
    "hw_counters/local_ack_timeout_err": "local_ack_timeout_errors_total",
    "hw_counters/roce_adp_retrans": "roce_adp_retransmits_total",
}
_STATES = {"state": "state_id", "phys_state": "physical_state_id"}
_FACTS = {"board_id": "board_id", "firmware_version": "fw_ver", "hca_type": "hca_type"}
_BYTES_PER_DATA_WORD = 4
_BYTES_PER_GIGABIT = 125_000_000


def find_nics(sysfs: Path) -> list["Nic"]:
    return [Nic(folder) for folder in sorted((sysfs / "class" / "infiniband").glob("*"))]


class Nic:
    def __init__(self, folder: Path) -> None:
        self.name = folder.name
        self._folder = folder

    def unanswered(self) -> list[Sample]:
        return []

    def read(self) -> list[Sample]:
        facts = {label: _text(self._folder / file) for label, file in _FACTS.items()}
        samples = [Sample(_PREFIX + "info", {"device": self.name, **facts}, 1)]
        for port in sorted((self._folder / "ports").glob("[0-9]*")):
            samples += [self._identity(port), *self._measures(port)]
        return samples

    def _identity(self, port: Path) -> Sample:
        labels = {
            "device": self.name,
            "netdev": self._netdev(port),
            "node_guid": _guid(_text(self._folder / "node_guid")),
            "port_guid": _guid(_text(port / "gids" / "0")),
        }
        return Sample("graphsvc_nic_info", labels, 1)

    def _netdev(self, port: Path) -> str:
        """RoCE names it with the GID. IPoIB does not, and counts its ports from 0."""
        if named := _text(port / "gid_attrs" / "ndevs" / "0"):
            return named
        for netdev in sorted((self._folder / "device" / "net").glob("*")):
            if _text(netdev / "dev_port") == str(int(port.name) - 1):
                return netdev.name
        return ""

    def _measures(self, port: Path) -> Iterator[Sample]:
        labels = {"device": self.name, "port": port.name}
        for file, name in _COUNTERS.items():
            if (text := _text(port / file)).isdecimal():
                scale = _BYTES_PER_DATA_WORD if file.endswith("_data") else 1
                yield Sample(_PREFIX + name, labels, int(text) * scale, counter=True)
        for file, name in _STATES.items():
            if state := re.match(r"(\d+):", _text(port / file)):
                yield Sample(_PREFIX + name, labels, int(state[1]))
        if rate := re.match(r"(\d+(?:\.\d+)?) Gb/sec", _text(port / "rate")):
            bytes_per_second = round(float(rate[1]) * _BYTES_PER_GIGABIT)
            yield Sample(_PREFIX + "rate_bytes_per_second", labels, bytes_per_second)


def _text(path: Path) -> str:
    """Drivers fail the read of an attribute that they do not support."""
    try:
        return path.read_text(encoding="ascii", errors="replace").strip()
    except OSError:
        return ""


def _guid(text: str) -> str:
    """The last 64 bits, which of a port's first GID are its GUID."""
    digits = text.replace(":", "")[-16:]
    return f"0x{digits}" if digits.strip("0") else ""
