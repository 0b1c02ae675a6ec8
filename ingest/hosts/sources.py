"""The formats that describe a host."""

from graphsvc.ingest.hosts import (
    dcgm_diag,
    ethtool,
    fabric_manager,
    ibdev2netdev,
    ibstat,
    ibv_devinfo,
    inventory,
    ip_link,
    kernel_log,
    kubectl_text,
    mlxlink,
    nccl_tests,
    nvidia_csv,
    nvidia_nvlink,
    nvidia_query,
    nvidia_table,
    nvidia_topo,
    nvidia_xml,
    perftest,
    service_status,
)
from graphsvc.ingest.source import LogSource, Source

SOURCES: tuple[Source, ...] = (
    dcgm_diag.JSON_SOURCE,
    nvidia_xml.SOURCE,
    nvidia_csv.SOURCE,
    inventory.SOURCE,
)
LOG_SOURCES: tuple[LogSource, ...] = (
    kernel_log.LOG_SOURCE,
    fabric_manager.LOG_SOURCE,
    nccl_tests.LOG_SOURCE,
)
# Scripts print several of these into one file, or into a log; each that a file has is read.
EMBEDDED_SOURCES: tuple[Source, ...] = (
    nvidia_table.SOURCE,
    nvidia_query.SOURCE,
    nvidia_topo.SOURCE,
    nvidia_nvlink.SOURCE,
    dcgm_diag.TABLE_SOURCE,
    perftest.SOURCE,
    ibstat.SOURCE,
    ibdev2netdev.SOURCE,
    ethtool.MODULE_SOURCE,
    ethtool.STATISTICS_SOURCE,
    mlxlink.SOURCE,
    ibv_devinfo.SOURCE,
    ip_link.SOURCE,
    service_status.SOURCE,
    kubectl_text.DESCRIBE_SOURCE,
    kubectl_text.GET_SOURCE,
)
# Logs in which nothing happened, tried when no line of a file was understood.
QUIET_SOURCES: tuple[Source, ...] = (fabric_manager.QUIET_SOURCE, kernel_log.QUIET_SOURCE)
