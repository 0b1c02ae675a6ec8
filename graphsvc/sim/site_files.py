"""The files that describe a cluster: cabling, inventory, each host's layout, and the job queue."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import orjson

from graphsvc.sim.cluster import DOMAIN_HOSTS, NIC, SLICE_HOSTS, Cluster
from graphsvc.sim.jobs import Job

TIME_LIMIT_S = 30 * 86_400
_IB_RATES = {32: "QDR", 40: "FDR10", 55: "FDR", 100: "EDR", 200: "HDR", 400: "NDR", 800: "XDR"}


def site_files(cluster: Cluster) -> Iterator[tuple[str, bytes]]:
    yield "inventory.csv", _inventory(cluster).encode()
    if cluster.fabric == "nvl72":
        yield "topology.conf", _blocks(cluster).encode()
    matrix = _topology_matrix(cluster).encode()
    for host in cluster.hosts:
        yield f"hosts/{host}/nvidia-smi-topo.txt", matrix
    if cluster.ethernet:
        yield from _ethernet_files(cluster)
    else:
        yield "ibnetdiscover.txt", "".join(_ibnetdiscover(cluster)).encode()


def squeue(jobs: list[Job]) -> bytes:
    return orjson.dumps({"jobs": [_job(job) for job in jobs], "errors": [], "warnings": []})


def _job(job: Job) -> dict[str, Any]:
    cluster, hosts = job.place.cluster, job.place.hosts.tolist()
    gres = f"gpu:{cluster.gpus_per_host}(IDX:0-{cluster.gpus_per_host - 1})"
    return {
        "job_id": int(job.id) if job.id.isdigit() else job.id,
        "name": f"train-{len(job.place.gpus)}",
        "user_name": "research",
        "partition": "gpu",
        "cluster": "simulated",
        "job_state": [job.state],
        "nodes": _host_list([cluster.hosts[host] for host in hosts]),
        "node_count": _number(len(hosts)),
        "restart_cnt": job.restarts,
        "array_job_id": _number(0),
        "het_job_id": _number(0),
        "start_time": _number(job.start),
        "end_time": _number(job.end or job.start + TIME_LIMIT_S),
        "gres_detail": [gres] * len(hosts),
        "standard_output": "slurm-%j.out",
    }


def _number(value: float) -> dict[str, Any]:
    return {"set": True, "infinite": False, "number": int(value)}


def _host_list(hosts: list[str]) -> str:
    if len(hosts) == 1 or not all(host[0] == "n" and host[1:].isdigit() for host in hosts):
        return ",".join(hosts)
    runs = groupby(enumerate(hosts), lambda pair: int(pair[1][1:]) - pair[0])
    spans = [[host[1:] for _, host in run] for _, run in runs]
    return f"n[{','.join(s[0] if len(s) == 1 else f'{s[0]}-{s[-1]}' for s in spans)}]"


def _inventory(cluster: Cluster) -> str:
    return "host,rack,building\n" + "".join(
        f"{name},{cluster.rack(host)},b{cluster.host_building[host] + 1}\n"
        for host, name in enumerate(cluster.hosts)
    )


def _blocks(cluster: Cluster) -> str:
    blocks = (
        f"BlockName={cluster.domain(first * cluster.gpus_per_host)} "
        f"Nodes={_host_list(cluster.hosts[first : first + DOMAIN_HOSTS])}\n"
        for first in range(0, len(cluster.hosts), DOMAIN_HOSTS)
    )
    return f"{''.join(blocks)}BlockSizes={SLICE_HOSTS}\n"


def _topology_matrix(cluster: Cluster) -> str:
    gpus, nics = range(cluster.gpus_per_host), range(cluster.nics_per_host)

    def distance(gpu: int, nic: int) -> str:
        same_socket = 2 * gpu // len(gpus) == 2 * nic // len(nics)
        return "PIX" if nic in cluster.gpu_nics[gpu] else "NODE" if same_socket else "SYS"

    heads = [f"GPU{gpu}" for gpu in gpus] + [f"NIC{nic}" for nic in nics]
    rows = [["", *heads, "CPU Affinity", "NUMA Affinity", "GPU NUMA ID"]]
    for gpu in gpus:
        socket = 2 * gpu // len(gpus)
        cells = [" X " if gpu == other else "NV18" for other in gpus]
        cells += [distance(gpu, nic) for nic in nics]
        rows.append([f"GPU{gpu}", *cells, ("0-47", "48-95")[socket], str(socket), "", "N/A"])
    for nic in nics:
        cells = [" X " if nic == other else "SYS" for other in nics]
        rows.append([f"NIC{nic}", *(distance(gpu, nic) for gpu in gpus), *cells])
    legend = "".join(f"  NIC{nic}: {cluster.device(nic)}\n" for nic in nics)
    return "\n".join(map("\t".join, rows)) + f"\n\nNIC Legend:\n\n{legend}"


def _ports_by_switch(cluster: Cluster) -> dict[int, list[int]]:
    ports = defaultdict(list)
    for end in cluster.port_ends.tolist():
        ports[int(cluster.end_switch[end])].append(end)
    return ports


def _ibnetdiscover(cluster: Cluster) -> Iterator[str]:
    switch_of, port_of = cluster.end_switch.tolist(), cluster.end_port.tolist()
    speeds = set(cluster.cable_gbps.tolist())
    rates = {gbps: _IB_RATES[min(_IB_RATES, key=lambda r: abs(r - gbps))] for gbps in speeds}

    def node(end: int) -> tuple[str, int, str, int]:
        """Its id, GUID, description and LID."""
        if (switch := switch_of[end]) != NIC:
            guid, text = cluster.switch_guid(switch), f"MF0;{cluster.switches[switch]}:MQM9700/U1"
            return f'"S-{guid:016x}"', guid, f'"{text}"', switch + 1
        nic = end // 2
        guid, text = cluster.nic_guid(nic), f"{cluster.host_of_nic(nic)} {cluster.device(nic)}"
        return f'"H-{guid:016x}"', guid, f'"{text}"', len(cluster.switches) + nic + 1

    def far_side(end: int, own_lid: str = "") -> str:
        name, guid, text, lid = node(end ^ 1)
        port_guid = f"({guid:x}) " if switch_of[end ^ 1] == NIC else ""
        rate = rates[cluster.cable_gbps[end // 2]]
        return f"{name}[{port_of[end ^ 1]}]{port_guid}\t\t# {own_lid}{text} lid {lid} 4x{rate}\n"

    yield "#\n# Topology file: generated by graphsvc.sim\n#\n"
    for ends in _ports_by_switch(cluster).values():
        name, guid, text, lid = node(ends[0])
        yield f"\nvendid=0x2c9\ndevid=0xd2f2\nsysimgguid={guid:#x}\n"
        yield f"switchguid={guid:#x}({guid:x})\n"
        ports = max(64, port_of[ends[-1]])
        yield f"Switch\t{ports} {name}\t\t# {text} enhanced port 0 lid {lid} lmc 0\n"
        yield from (f"[{port_of[end]}]\t{far_side(end)}" for end in ends)
    for end in cluster.nic_ends.tolist():
        name, guid, text, lid = node(end)
        yield f"\nvendid=0x2c9\ndevid=0x1021\nsysimgguid={guid:#x}\ncaguid={guid:#x}\n"
        yield f"Ca\t1 {name}\t\t# {text}\n[1]({guid:x}) \t{far_side(end, f'lid {lid} lmc 0 ')}"


def _ethernet_files(cluster: Cluster) -> Iterator[tuple[str, bytes]]:
    per_host = cluster.nics_per_host
    netdevs = "".join(
        f"{cluster.device(nic)} port 1 ==> {cluster.netdev(nic)} (Up)\n" for nic in range(per_host)
    )
    for host, name in enumerate(cluster.hosts):
        ends = cluster.nic_ends[host * per_host : (host + 1) * per_host].tolist()
        yield f"hosts/{name}/ibdev2netdev.txt", netdevs.encode()
        yield f"hosts/{name}/lldp.json", _lldp(cluster, ends)
    for switch, ends in _ports_by_switch(cluster).items():
        yield f"switches/{cluster.switches[switch]}/lldp.json", _lldp(cluster, ends)


def _lldp(cluster: Cluster, ends: list[int]) -> bytes:
    def interface(end: int) -> str:
        return cluster.netdev(end // 2) if cluster.end_switch[end] == NIC else cluster.port(end)

    def neighbour(end: int) -> dict[str, Any]:
        switch = int(cluster.end_switch[end])
        name, role, number = cluster.switches[switch], "Bridge", 1 << 32 | switch
        if switch == NIC:
            name, role = cluster.host_of_nic(end // 2), "Station"
            number = end // 2 // cluster.nics_per_host
        chassis = {
            "id": {"type": "mac", "value": (2 << 40 | number).to_bytes(6).hex(":")},
            "capability": {"type": role, "enabled": True},
        }
        port = {"id": {"type": "ifname", "value": interface(end)}, "ttl": "120"}
        return {"via": "LLDP", "chassis": {name: chassis}, "port": port}

    return orjson.dumps({"lldp": {"interface": [{interface(e): neighbour(e ^ 1)} for e in ends]}})
