"""The formats that describe the network."""

from graphsvc.ingest.fabric import (
    iblinkinfo,
    ibnetdiscover,
    ibnetdiscover_ports,
    lldp,
    slurm_topology,
    sonic,
    topology_csv,
)
from graphsvc.ingest.source import Source

SOURCES: tuple[Source, ...] = (
    ibnetdiscover.SOURCE,
    ibnetdiscover_ports.SOURCE,
    iblinkinfo.SOURCE,
    lldp.JSON_SOURCE,
    lldp.TABLE_SOURCE,
    slurm_topology.CONF_SOURCE,
    slurm_topology.YAML_SOURCE,
    sonic.TABLE_SOURCE,
    sonic.DATABASE_SOURCE,
    topology_csv.SOURCE,
)
