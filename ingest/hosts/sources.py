"""The formats that describe a host."""

from graphsvc.ingest.hosts import ibdev2netdev, inventory, kernel_log, nvidia_topo
from graphsvc.ingest.source import LogSource, Source

SOURCES: tuple[Source, ...] = (inventory.SOURCE,)
LOG_SOURCES: tuple[LogSource, ...] = (kernel_log.LOG_SOURCE,)
# Job scripts print these into their logs, so a file that has one is also read as a log.
EMBEDDED_SOURCES: tuple[Source, ...] = (nvidia_topo.SOURCE, ibdev2netdev.SOURCE)
# Logs in which nothing happened, tried when no line of a file was understood.
QUIET_SOURCES: tuple[Source, ...] = (kernel_log.QUIET_SOURCE,)
