"""The formats that describe the network."""

from graphsvc.ingest.fabric import ibnetdiscover, ibnetdiscover_ports, lldp, slurm_topology
from graphsvc.ingest.source import Source

SOURCES: tuple[Source, ...] = (
    ibnetdiscover.SOURCE,
    ibnetdiscover_ports.SOURCE,
    lldp.JSON_SOURCE,
    lldp.TABLE_SOURCE,
    slurm_topology.CONF_SOURCE,
    slurm_topology.YAML_SOURCE,
)
