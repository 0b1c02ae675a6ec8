"""Disks, pressure, shared storage and BMCs."""

from graphsvc.ingest.metrics.metric import Metric
from graphsvc.ingest.metrics.rows.exporter import exporter

_DISKS = exporter(
    "node_disk_",
    "disk",
    ("write_time_seconds_total", "disk_write_time"),
    ("writes_completed_total", "disk_writes"),
    ("read_time_seconds_total", "disk_read_time"),
    ("reads_completed_total", "disk_reads"),
    # Device-mapper volumes repeat the I/O of the disks below them.
    where={"device": r"(?!dm-|(?:loop|z?ram|sr)\d).+"},
)

_HOSTS = [
    Metric("node_pressure_cpu_waiting_seconds_total", "host", "cpu_pressure"),
    Metric("node_pressure_io_waiting_seconds_total", "host", "io_pressure"),
    *exporter(
        "node_mountstats_nfs_operations_",
        "host",
        ("request_time_seconds_total", "storage_wait"),
        ("requests_total", "storage_requests"),
        lane="export",
        total_over=("operation", "protocol", "mountaddr"),
    ),
    # Lustre servers time each client. Whatever the name says, the unit is microseconds.
    *exporter(
        "lustre_client_export_",
        "host",
        ("milliseconds_total", "storage_wait", {"scale": 1e-6}),
        ("stats", "storage_requests"),
        owner="nid",
        lane="target",
        total_over=("name", "target"),
        where={"units": "usecs?"},
    ),
    *exporter(
        "ipmi_",
        "host",
        ("dcmi_power_consumption(?:_current)?_watts", "host_power"),
        ("fan_speed_rpm", "fan_speed", {"lane": ("name", "id")}),
        (
            "temperature_celsius",
            "inlet_temperature",
            {"lane": ("name", "id"), "where": {"name": "(?i)(?!.*psu).*(?:inlet|ambient).*"}},
        ),
    ),
]

ROWS = (*_DISKS, *_HOSTS)
