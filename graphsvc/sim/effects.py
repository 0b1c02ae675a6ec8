"""What the faults do to the hardware at one moment. A new `Effects` is a healthy cluster."""

import numpy as np

from graphsvc.sim.cluster import Cluster

POWER_LIMIT = 700.0


class Effects:
    def __init__(self, cluster: Cluster) -> None:
        gpus, hosts, ends = cluster.gpus, len(cluster.hosts), cluster.ends

        self.compute = np.ones(gpus)  # times the usual compute time
        self.transfer = np.ones(gpus)  # times the usual transfer time
        self.input_wait = np.zeros(gpus)  # these four in shares of the usual step
        self.long_sequences = np.zeros(gpus)
        self.collection = np.zeros(gpus)
        self.checkpoint_delay = np.zeros(hosts)

        self.clock = np.ones(gpus)
        self.clock_events = np.zeros(gpus, np.int64)
        self.least_temperature = np.zeros(gpus)
        self.power_limit = np.full(gpus, POWER_LIMIT)
        self.tenant_memory = np.zeros(gpus)
        self.pcie_width = np.full(gpus, 16.0)
        self.pcie_replays = np.zeros(gpus)  # errors and drops are per second
        self.nvlink_errors = np.zeros(gpus)
        self.memory_errors = np.zeros(gpus)
        self.lost = np.zeros(gpus, np.bool_)

        self.inlet_heat = np.zeros(hosts)
        self.cpu_pressure = np.zeros(hosts)
        self.storage_delay = np.zeros(hosts)

        self.stretch = np.ones(ends)  # times the usual time to send over this end
        self.blocked = np.zeros(ends)  # share of the time that it has data and may not send
        self.link_errors = np.zeros(ends)
        self.lost_packets = np.zeros(ends)  # of those that this NIC sent, anywhere on their path
        self.link_downs = np.zeros(ends)
        self.discards = np.zeros(ends)
        self.speed = np.ones(ends)
        self.light_loss = np.zeros(ends)  # dB
        self.flooded = np.zeros(ends, np.bool_)
        self.off_rdma = np.zeros(ends, np.bool_)
