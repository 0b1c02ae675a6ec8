"""Builds a non-blocking fat tree of two or three tiers."""

from math import ceil

import numpy as np

from graphsvc.sim.cluster import DOMAIN_HOSTS, NIC, Cluster, Ints
from graphsvc.sim.scenario import Scenario

HALF_RADIX = 32
BUILDING_GPUS = 20_736
HGX_HOSTS_PER_RACK = 4


def build_fat_tree(scenario: Scenario) -> Cluster:
    if scenario.fabric == "nvl72":
        gpus_per_host, hosts = 4, ceil(scenario.gpus / 72) * DOMAIN_HOSTS
        group_hosts, rack_hosts = DOMAIN_HOSTS, DOMAIN_HOSTS // scenario.racks_per_domain
    else:
        gpus_per_host, hosts = 8, ceil(scenario.gpus / 8)
        group_hosts = min(HALF_RADIX, max(1, hosts // 4))
        rack_hosts = min(HGX_HOSTS_PER_RACK, hosts // 2)
    rails = gpus_per_host * scenario.nics_per_gpu
    nic = np.arange(hosts * rails)
    on_rail = nic // rails // group_hosts * rails + nic % rails
    nic_leaf = on_rail if scenario.rail_optimised else nic // group_hosts
    leaves, groups = int(nic_leaf.max()) + 1, ceil(hosts / group_hosts)

    buildings = scenario.buildings or 1
    three_tiers = buildings > 1 or (scenario.tiers or (3 if leaves > 2 * HALF_RADIX else 2)) == 3
    pod_groups = groups
    if three_tiers:
        pod_groups = max(1, min(HALF_RADIX // rails, groups // max(2, buildings)))
    pods, pod_hosts = ceil(groups / pod_groups), pod_groups * group_hosts
    building_pods = max(1, BUILDING_GPUS // (pod_hosts * gpus_per_host))
    host_pod = np.arange(hosts) // pod_hosts
    building = host_pod * buildings // pods if scenario.buildings else host_pod // building_pods

    planes, pod_leaves = max(2, group_hosts), pod_groups * rails
    spines, cores = pods * planes, planes * pod_leaves if three_tiers else 0
    leaf, plane = np.divmod(np.arange(leaves * planes), planes)
    spine, uplink = np.divmod(np.arange(spines * pod_leaves if three_tiers else 0), pod_leaves)
    lower = np.concatenate([np.full(len(nic), NIC), leaf, leaves + spine])
    to_spines = leaves + leaf // pod_leaves * planes + plane
    to_cores = leaves + spines + spine % planes * pod_leaves + uplink
    end_switch = np.column_stack([lower, np.concatenate([nic_leaf, to_spines, to_cores])]).ravel()

    tiers = {"leaf": leaves, "spine": spines, "agg" if building.any() else "core": cores}
    return Cluster(
        fabric=scenario.fabric,
        hosts=[f"n{host + 1:0{max(4, len(str(hosts)))}d}" for host in range(hosts)],
        gpus_per_host=gpus_per_host,
        nics_per_host=rails,
        host_rack=np.arange(hosts) // rack_hosts,
        host_building=building,
        switches=[f"{role}-{n + 1:02d}" for role, count in tiers.items() for n in range(count)],
        switch_tier=np.repeat([1, 2, 3], list(tiers.values())),
        end_switch=end_switch,
        end_port=_number_ports(end_switch),
        cable_gbps=np.full(len(lower), 400.0),
    )


def _number_ports(end_switch: Ints) -> Ints:
    order = np.argsort(end_switch, kind="stable")
    ports = np.empty_like(order)
    ports[order] = np.arange(len(order)) - np.searchsorted(end_switch[order], end_switch[order]) + 1
    return np.where(end_switch == NIC, 1, ports)
