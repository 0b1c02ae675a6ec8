"""RDMA adapters, InfiniBand switches and NVLink switches."""

from dataclasses import replace
from typing import Any

from graphsvc.ingest.metrics.metric import Metric
from graphsvc.ingest.metrics.rows.exporter import exporter

_GBPS_OF_BYTES = 8e-9
_MAX_4, _MAX_8, _MAX_16, _MAX_32 = (2**bits - 1 for bits in (4, 8, 16, 32))

# An InfiniBand port's counters: the signal, its term, where the classic counter sticks, and its
# name in node_exporter, in treydock's exporter and in guilbaults'.
_PORT_COUNTERS = (
    ("link_errors", "symbol", _MAX_16, "symbol_error", "symbol_error", "symbolerrorcounter"),
    ("link_errors", "receive", _MAX_16, "port_errors_received", "receive_errors", "portrcverrors"),
    (
        *("link_errors", "recovery", _MAX_8),
        *("link_error_recovery", "link_error_recovery", "linkerrorrecoverycounter"),
    ),
    (
        *("link_errors", "integrity", _MAX_4),
        *("local_link_integrity_errors", "local_link_integrity_errors", "locallinkintegrityerrors"),
    ),
    ("link_downs", "", _MAX_8, "link_downed", "link_downed", "linkdownedcounter"),
    ("send_wait", "", _MAX_32, "port_transmit_wait", "transmit_wait", "portxmitwait"),
    (
        *("discards", "sent", _MAX_16),
        *("port_discards_transmitted", "transmit_discards", "portxmitdiscards"),
    ),
)


def _port_counters(spelling: int) -> list[tuple[Any, ...]]:
    return [
        (f"{names[spelling]}_total", signal, {"term": term, "saturates": most})
        for signal, term, most, *names in _PORT_COUNTERS
    ]


_NODE_INFINIBAND = exporter(
    "node_infiniband_",
    "nic",
    *_port_counters(0),
    ("port_data_transmitted_bytes_total", "sent_bytes", {"saturates": 4 * _MAX_32}),
    ("port_data_received_bytes_total", "received_bytes", {"saturates": 4 * _MAX_32}),
    ("rate_bytes_per_second", "link_speed", {"scale": _GBPS_OF_BYTES}),
    ("state_id", "link_up", {"equals": 4}),
    ("np_ecn_marked_roce_packets_received_total", "ecn_marks"),
    ("rp_cnp_packets_handled_total", "slowdown_requests"),
    ("out_of_buffer_drops_total", "discards", {"term": "buffer"}),
    ("(packet_sequence_errors|local_ack_timeout_errors|roce_adp_retransmits)_total", "retransmits"),
    ("(out_of_sequence)_packets_received_total", "discards"),
    ("info", ""),
)

_TREYDOCK_PORTS = exporter(
    "infiniband_switch_",
    "port",
    *((f"port_{name}", *rest) for name, *rest in _port_counters(1)),
    ("port_transmit_data_bytes_total", "sent_bytes"),
    ("port_receive_data_bytes_total", "received_bytes"),
    ("port_rate_bytes_per_second", "link_speed", {"scale": _GBPS_OF_BYTES}),
    ("uplink_info", ""),
)
_TREYDOCK_HCAS = [
    *(replace(row, name=row.name.replace("switch", "hca"), part="nic") for row in _TREYDOCK_PORTS),
    Metric("infiniband_hca_rate_bytes_per_second", "nic", "link_speed", scale=_GBPS_OF_BYTES),
]

_GUILBAULTS = [
    row
    for part, component in (("port", "switch"), ("nic", "ca"))
    for row in exporter(
        "infiniband_",
        part,
        *_port_counters(2),
        ("portxmitdata_total", "sent_bytes", {"scale": 4, "saturates": _MAX_32}),
        ("portrcvdata_total", "received_bytes", {"scale": 4, "saturates": _MAX_32}),
        ("width", "link_width"),
        ("speed", "lane_speed"),
        where={"component": component},
    )
]

# UFM Telemetry and NMX Telemetry have one collector, whose field sets spell a counter in several
# ways. Each spelling has the same term, so that none is counted twice.
_UFM_SPELLINGS = {
    "symbol": "symbol_error_counter|SymbolErrorCounter(?:Extended)?|Symbol_Errors",
    "receive": "port_rcv_errors|PortRcvErrors(?:Extended)?",
    "recovery": "link_error_recovery_counter|LinkErrorRecoveryCounter(?:Extended)?",
    "integrity": "local_link_integrity_errors|LocalLinkIntegrityErrors(?:Extended)?",
    "link_downs": "link_down_counter|LinkDownedCounter(?:Extended)?|Link_Down",
    "send_wait": "port_xmit_wait|PortXmitWait(?:Extended)?",
    "sent": "port_xmit_discard|PortXmitDiscards(?:Extended)?",
}
UFM_GUID, UFM_PORT = ("node_guid", "Node_GUID"), ("port_num", "Port_Number")
_UFM = exporter(
    "",
    "port",
    *(
        (_UFM_SPELLINGS[term or signal], signal, {"term": term, "saturates": most})
        for signal, term, most, *_ in _PORT_COUNTERS
    ),
    ("PortXmitDataExtended", "sent_bytes", {"scale": 4}),
    ("PortRcvDataExtended", "received_bytes", {"scale": 4}),
    ("Effective_BER", "effective_ber"),
    guid=UFM_GUID,
    local=UFM_PORT,
    owner="node_description",
)

_DOCA = exporter(
    "hw_",
    "nic",
    ("packet_seq_err", "retransmits", {"term": "packet_sequence_errors"}),
    ("local_ack_timeout_err", "retransmits", {"term": "local_ack_timeout_errors"}),
    ("np_cnp_sent", "ecn_marks"),  # it sends one for packets that arrive marked
    ("rp_cnp_handled", "slowdown_requests"),
    owner="source",
    local="hca",
)

_AMD_NICS = exporter(
    "(?:amd_)?rdma_",
    "nic",
    ("req_rx_pkt_seq_err", "retransmits"),
    ("rx_ecn_pkts", "ecn_marks"),
    ("rx_cnp_pkts", "slowdown_requests"),
    owner="nic_hostname",
    local=("rdma_if_name", "rdma_dev_name"),
)

ROWS = (
    *_NODE_INFINIBAND,
    *_TREYDOCK_PORTS,
    *_TREYDOCK_HCAS,
    *_GUILBAULTS,
    *_UFM,
    *_DOCA,
    *_AMD_NICS,
)
