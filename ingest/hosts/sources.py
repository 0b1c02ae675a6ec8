"""The formats that describe a host."""

from graphsvc.ingest.hosts import (
    ethtool,
    fabric_manager,
    ibdev2netdev,
    ibstat,
    inventory,
    kernel_log,
    mlxlink,
    nvidia_csv,
    nvidia_nvlink,
    nvidia_topo,
    nvidia_xml,
)
from graphsvc.ingest.source import LogSource, Source

SOURCES: tuple[Source, ...] = (nvidia_xml.SOURCE, nvidia_csv.SOURCE, inventory.SOURCE)
LOG_SOURCES: tuple[LogSource, ...] = (kernel_log.LOG_SOURCE, fabric_manager.LOG_SOURCE)
# Scripts print several of these into one file, or into a log; each that a file has is read.
EMBEDDED_SOURCES: tuple[Source, ...] = (
    nvidia_topo.SOURCE,
    nvidia_nvlink.SOURCE,
    ibstat.SOURCE,
    ibdev2netdev.SOURCE,
    ethtool.MODULE_SOURCE,
    ethtool.STATISTICS_SOURCE,
    mlxlink.SOURCE,
)
# Logs in which nothing happened, tried when no line of a file was understood.
QUIET_SOURCES: tuple[Source, ...] = (fabric_manager.QUIET_SOURCE, kernel_log.QUIET_SOURCE)
