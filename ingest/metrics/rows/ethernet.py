"""Network interfaces and Ethernet switches."""

from graphsvc.ingest.metrics.rows.exporter import exporter

_ETHTOOL = exporter(
    "node_ethtool_",
    "nic",
    ("received_(prio[0-9]+|global)_pause", "pauses_received"),
    ("transmitted_(prio[0-9]+|global)_pause", "pauses_sent"),
    ("received_(prio[0-9]+|global)_pause_duration", "paused_time", {"scale": 1e-6}),
    ("transmitted_(prio[0-9]+|global)_pause_duration", "pausing_time", {"scale": 1e-6}),
    ("received_(prio[0-9]+)_discards", "discards"),
    ("received_(prio[0-9]+_buf)_discard", "discards"),
    ("received_discards_phy", "discards", {"term": "received"}),
    ("received_pcs_symbol_err_phy", "link_errors", {"term": "pcs"}),
    ("transmitted_discards_phy", "discards", {"term": "sent"}),
    ("received_crc_errors_phy", "link_errors", {"term": "receive"}),
    ("received_symbol_err_phy", "link_errors", {"term": "symbol"}),
    ("link_down_events_phy", "link_downs"),
    ("transmitted_bytes_phy", "sent_bytes"),
    ("received_bytes_phy", "received_bytes"),
)

_PRIORITY = {"lane": ("sp", "priority", "pg", "tc")}
_SPECTRUM = [
    *exporter(
        "nvswitch_interface_",
        "port",
        ("if_out_octets", "sent_bytes"),
        ("if_in_octets", "received_bytes"),
        ("dot3_stats_fcs_errors", "link_errors", {"term": "receive"}),
        ("dot3_stats_symbol_errors", "link_errors", {"term": "symbol"}),
        ("phy_stats_phy_symbol_errors", "link_errors", {"term": "symbol"}),
        ("phy_stats_phy_effective_errors", "link_errors", {"term": "effective"}),
        ("tc_tx_no_buffer_discard_uc", "discards", _PRIORITY | {"term": "sent_buffer"}),
        ("pg_rx_buffer_discard", "discards", _PRIORITY | {"term": "received_buffer"}),
        ("if_out_discards", "discards", {"term": "sent"}),
        ("if_in_discards", "discards", {"term": "received"}),
        ("sp_rx_pause", "pauses_received", _PRIORITY),
        ("sp_tx_pause", "pauses_sent", _PRIORITY),
        ("dot3_in_pause_frames", "pauses_received", {"term": "global"}),
        ("dot3_out_pause_frames", "pauses_sent", {"term": "global"}),
        ("sp_rx_pause_duration", "paused_time", _PRIORITY | {"scale": 1e-6}),
        ("sp_tx_pause_duration", "pausing_time", _PRIORITY | {"scale": 1e-6}),
        ("tc_tx_ecn_marked_tc", "ecn_marks", _PRIORITY),
        ("tx_wait", "send_wait"),
        ("carrier_down_changes_total", "link_downs"),
        ("oper_aggregate_speed", "link_speed", {"scale": 1e-9}),
        ("oper_state", "link_up", {"equals": 1}),
        ("phy_stats_raw_ber", "raw_ber", {"lane": "lane"}),
        ("phy_stats_effective_ber", "effective_ber"),
    ),
    *exporter(
        "nv(?:switch_)?platform_transceiver_",
        "port",
        ("temperature", "module_temperature"),
        ("channel_power", "received_light", {"where": {"direction": "(?i)rx|in.*"}}),
        ("channel_power", "sent_light", {"where": {"direction": "(?i)tx|out.*"}}),
        local=("interface", "name"),
        lane="channel",
    ),
]

_SNMP = exporter(
    "if",
    "port",
    ("HCOutOctets", "sent_bytes"),
    ("HCInOctets", "received_bytes"),
    ("InErrors", "link_errors", {"term": "receive"}),
    ("OutDiscards", "discards", {"term": "sent"}),
    ("InDiscards", "discards", {"term": "received"}),
    ("OperStatus", "link_up", {"equals": 1}),
    ("HighSpeed", "link_speed", {"scale": 1e-3}),
)

_NETDEV = exporter(
    "node_network_",
    "nic",
    ("carrier_down_changes_total", "link_downs"),
    ("speed_bytes", "link_speed", {"scale": 8e-9}),
    # Pods' interfaces come and go, and a bond or a VLAN repeats the ports below it.
    where={"device": r"(?:eth|en[psP]|ib|rdma|rail|roce)\w*"},
)

_AMD_NICS = exporter(
    "(?:amd_)?nic_port_stats_frames_",
    "nic",
    ("rx_pripause", "pauses_received"),
    ("tx_pripause", "pauses_sent"),
    ("rx_bad_fcs", "link_errors", {"term": "receive"}),
    ("rx_dropped", "discards", {"term": "received"}),
    owner="nic_hostname",
    local=("eth_intf_name", "nic_id"),
    lane="port_name",
)

_OPENCONFIG = exporter(
    "(?:gnmic_)?(?:openconfig_)?interfaces_interface_state_counters_",
    "port",
    ("out_octets", "sent_bytes"),
    ("in_octets", "received_bytes"),
    ("in_fcs_errors", "link_errors", {"term": "receive"}),
    ("out_discards", "discards", {"term": "sent"}),
    ("in_discards", "discards", {"term": "received"}),
)

ROWS = (*_ETHTOOL, *_NETDEV, *_AMD_NICS, *_SPECTRUM, *_SNMP, *_OPENCONFIG)
