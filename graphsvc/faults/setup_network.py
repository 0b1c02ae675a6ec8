"""Mistakes in the network's set-up that keep a job from starting."""

from graphsvc.faults.spec import Fault, Symptom, kernel_lines, wordings

WRONG_INTERFACE = Fault(
    name="wrong_interface",
    kind="config",
    blame="workload",
    sits_on=("job",),
    harms=("stops",),
    remedy="fix",
    verdict=(
        "ranks use a network interface on which other hosts cannot reach them",
        "各 rank 使用了其他主机无法访问的网络接口",
    ),
    action=(
        "Set NCCL_SOCKET_IFNAME and GLOO_SOCKET_IFNAME to an interface that joins all the hosts, "
        "not loopback or a container bridge. Check that each host's name resolves to it, and "
        "that no firewall is in the way.",
        "把 NCCL_SOCKET_IFNAME 和 GLOO_SOCKET_IFNAME 设为连通所有主机的接口，而不是回环或容器网桥。"
        "确认各主机名解析到该接口，且没有防火墙阻挡。",
    ),
    confirm=(
        "With NCCL_DEBUG=INFO, `Bootstrap : Using` shows each host's interface and address.",
        "设置 NCCL_DEBUG=INFO 后，`Bootstrap : Using` 会显示各主机的接口和地址。",
    ),
    signatures=(
        *wordings(
            0.9,
            r"no socket interface found",
            r"No interface found in the same subnet",
            r"NET/Socket : no interface found",
            r"Unable to find (?:address|interface) for: ",
        ),
        *wordings(
            0.85,
            r"onnect(?:ion)? to (?:127\.[\d.]+|172\.17\.0\.1|192\.168\.122\.1|169\.254\.[\d.]+)<",
            r"onnect(?:ion)? to fe80:[\w:]+%[\w.-]+<",
            r"connectFullMesh failed.*\[(?:127\.[\d.]+|::1)\]",
            r"connect \[127\.[\d.]+\]:\d+: Connection refused",
            at_start_up=True,
        ),
        *wordings(
            0.65,
            r"onnect to \S+<\d+> .*(?:No route to|is unreachable|timed out|connection abort)",
            r"socketPollConnect.*(?:No route to host|Network is unreachable|timed out)",
            r"connectFullMesh failed",
            at_start_up=True,
            waits=True,
        ),
        *wordings(
            0.8,
            r"Using the loopback address as fallback",
            r"Bootstrap ?: Using (?:\[0\])?(?:lo|docker\d|virbr\d|br-\w+|veth\w+):",
            at_start_up=True,
            warns=True,
        ),
    ),
    topics=("network",),
    seen_in="written cases",
)

UNRESOLVED_NAME = Fault(
    name="unresolved_name",
    kind="config",
    blame="workload",
    sits_on=("job",),
    harms=("stops",),
    remedy="fix",
    verdict=("a host name does not resolve", "有主机名无法解析"),
    action=(
        "Correct MASTER_ADDR or the rendezvous endpoint, or the DNS entry, /etc/hosts line or "
        "headless service that should resolve it.",
        "修正 MASTER_ADDR 或会合地址，或负责解析它的 DNS 记录、/etc/hosts 或 headless service。",
    ),
    confirm=(
        "`getent hosts NAME` fails on the job's hosts.",
        "在作业的主机上，`getent hosts NAME` 会失败。",
    ),
    signatures=(
        *wordings(
            0.85,
            r"socket\.gaierror: ",
            r"Error: .*(?:Name or service not known|failure in name resolution)",
            r"Could not resolve hostname",
            r"DNS resolution failed for",
            at_start_up=True,
        ),
        *wordings(
            0.8, r"network addresses of .* cannot be retrieved", at_start_up=True, warns=True
        ),
    ),
    topics=("network",),
    seen_in="written cases",
)

MASTER_UNREACHABLE = Fault(
    name="master_unreachable",
    kind="config",
    blame="workload",
    sits_on=("job",),
    harms=("stops",),
    remedy="fix",
    verdict=(
        "ranks could not connect to the rendezvous address and port",
        "各 rank 无法连接到会合地址和端口",
    ),
    action=(
        "Check MASTER_ADDR and MASTER_PORT on every host, any firewall between the hosts, and "
        "that rank 0 started.",
        "检查每台主机上的 MASTER_ADDR 和 MASTER_PORT、主机之间的防火墙，以及 rank 0 是否已启动。",
    ),
    confirm=(
        "While the job starts, `nc -z ADDRESS PORT` fails from another of its hosts.",
        "作业启动期间，从它的另一台主机运行 `nc -z ADDRESS PORT` 会失败。",
    ),
    signatures=wordings(
        0.62,
        r"RendezvousConnectionError: ",
        r"client socket has timed out after",
        r"client socket has failed to connect to any network address",
        r"RuntimeError: connect\(\) timed out",
        r"DEADLINE_EXCEEDED.*RegisterTask",
        at_start_up=True,
        waits=True,
    ),
    topics=("network",),
    seen_in="written cases",
)

PORT_TAKEN = Fault(
    name="port_taken",
    kind="config",
    blame="workload",
    sits_on=("job",),
    harms=("stops",),
    remedy="fix",
    verdict=("the job's rendezvous port is already in use", "作业的会合端口已被占用"),
    action=(
        "Choose another MASTER_PORT, such as one made from the job id, or end the process that "
        "holds it.",
        "换一个 MASTER_PORT（例如由作业号生成），或结束占用该端口的进程。",
    ),
    confirm=(
        "On the first host, `ss -ltnp` shows who holds the port.",
        "在第一台主机上，`ss -ltnp` 会显示占用该端口的进程。",
    ),
    signatures=wordings(0.92, r"Error: .*ddress already in use", r"Error: .*EADDRINUSE"),
    topics=("network",),
    seen_in="written cases",
)

WRONG_GID = Fault(
    name="wrong_gid",
    kind="config",
    blame="workload",
    sits_on=("job",),
    harms=("stops",),
    remedy="fix",
    verdict=(
        "RDMA between the hosts fails from the start, as with a wrong GID index or adapter",
        "主机之间的 RDMA 从一开始就不通，例如 GID 索引或网卡选错",
    ),
    action=(
        "Set NCCL_IB_GID_INDEX to a routable RoCE v2 GID (see `show_gids`), and NCCL_IB_HCA to "
        "the adapters that are cabled to the same fabric. Check the MTU too. Replace nothing.",
        "把 NCCL_IB_GID_INDEX 设为可路由的 RoCE v2 GID（见 `show_gids`），把 NCCL_IB_HCA 设为接入"
        "同一网络的网卡，并检查 MTU。不要更换任何部件。",
    ),
    confirm=(
        "`ib_write_bw -x INDEX` between two of the hosts works only with the right index.",
        "在两台主机之间运行 `ib_write_bw -x INDEX`，只有索引正确时才能成功。",
    ),
    shown_by="several hosts that get no answer from each other before the first step",
    signatures=wordings(
        0.8,
        r"Got completion .*(?:error |status=|\()12\b.*localGid fe80:",
        r"ibv_modify_qp failed .*(?:unreachable|Invalid argument|No such device|timed out|No data)",
        at_start_up=True,
    ),
    needs_an_operator=True,
    topics=("network",),
    seen_in="written cases",
)

WRONG_MTU = Fault(
    name="wrong_mtu",
    kind="config",
    blame="workload",
    sits_on=("job", "host", "nic"),
    harms=("stops",),
    remedy="fix",
    verdict=(
        "RDMA requests are refused from the start, as when the hosts' MTUs differ",
        "RDMA 请求从一开始就被拒绝，例如各主机的 MTU 不一致",
    ),
    action=(
        "Give all the adapters and switch ports one MTU, and all ranks the same NCCL settings.",
        "为所有网卡和交换机端口设置相同的 MTU，并为所有 rank 使用相同的 NCCL 设置。",
    ),
    confirm=(
        "Compare `active_mtu` in `ibv_devinfo` across the hosts.",
        "对比各主机 `ibv_devinfo` 中的 `active_mtu`。",
    ),
    signatures=wordings(
        0.7,
        r"Got completion .*with (?:error |status=(?:\w+\()?)[19]\b",
        r"invalid request local work queue error",
        at_start_up=True,
    ),
    surfaces_as=("no_answer", "lost_peer", "wrong_gid", "security_group", "first_collective_hangs"),
    needs_an_operator=True,
    topics=("network",),
    seen_in="written cases",
)

ACS = Fault(
    name="acs",
    kind="config",
    blame="workload",
    sits_on=("host", "job"),
    harms=("stops",),
    remedy="fix",
    verdict=(
        "adapters of {place} cannot reach GPU memory, as when PCIe ACS or the IOMMU is on",
        "{place} 的网卡无法访问显存，例如开启了 PCIe ACS 或 IOMMU",
    ),
    action=(
        "Turn ACS off on the PCIe switches, or set iommu=pt. NCCL_NET_GDR_LEVEL=LOC gets round "
        "it, slowly. Replace nothing.",
        "关闭 PCIe 交换芯片上的 ACS，或设置 iommu=pt。NCCL_NET_GDR_LEVEL=LOC 可临时绕过，但较慢。"
        "不要更换任何部件。",
    ),
    confirm=(
        "`sudo lspci -vvv | grep ACSCtl` shows SrcValid+.",
        "`sudo lspci -vvv | grep ACSCtl` 会显示 SrcValid+。",
    ),
    signatures=(
        *wordings(0.85, r"Got completion .*with (?:error |status=(?:\w+\()?)4\b", at_start_up=True),
        *wordings(0.7, r'Missing "iommu=pt" from kernel command', at_start_up=True, warns=True),
        *kernel_lines(
            0.6, r"DMAR: \[DMA (?:Read|Write).*fault addr", r"Event logged \[IO_PAGE_FAULT"
        ),
    ),
    surfaces_as=("no_answer", "first_collective_hangs"),
    set_at_start_up=True,
    needs_an_operator=True,
    topics=("network", "pcie"),
    seen_in="written cases",
)

SECURITY_GROUP = Fault(
    name="security_group",
    kind="config",
    blame="workload",
    sits_on=("job",),
    harms=("stops",),
    remedy="fix",
    verdict=(
        "EFA peers have never answered, as when the security group blocks them",
        "EFA 对端从未应答，例如被安全组拦截",
    ),
    action=(
        "Let the security group allow all traffic to and from itself, outbound too, and keep "
        "the hosts in one subnet.",
        "让安全组允许与自身之间的全部流量（包括出站），并把各主机放在同一子网。",
    ),
    confirm=(
        "`fi_pingpong -p efa` between two of the hosts fails until the rule is there.",
        "添加该规则之前，两台主机之间的 `fi_pingpong -p efa` 会失败。",
    ),
    signatures=wordings(
        0.8,
        r"Unreachable remote",
        r"NET/OFI .*(?:Unresponsive receiver|never received a response)",
        at_start_up=True,
    ),
    needs_an_operator=True,
    topics=("network",),
    seen_in="written cases",
)

FIRST_COLLECTIVE_HANGS = Fault(
    name="first_collective_hangs",
    kind="config",
    blame="workload",
    sits_on=("job",),
    harms=("stops",),
    remedy="fix",
    verdict=(
        "all ranks entered their first collective, and no data passed between them",
        "所有 rank 都进入了第一个集合通信，但彼此之间没有数据通过",
    ),
    action=(
        "Within a host, turn PCIe ACS or the IOMMU off. Between hosts, check the interface "
        "(NCCL_SOCKET_IFNAME), the firewall, the GID index and the MTU. Replace nothing.",
        "主机内部请关闭 PCIe ACS 或 IOMMU；主机之间请检查网络接口（NCCL_SOCKET_IFNAME）、防火墙、"
        "GID 索引和 MTU。不要更换任何部件。",
    ),
    confirm=(
        "If it runs with NCCL_P2P_DISABLE=1, it is PCIe; if with NCCL_IB_DISABLE=1, it is RDMA.",
        "若设置 NCCL_P2P_DISABLE=1 后能运行，问题在 PCIe；若设置 NCCL_IB_DISABLE=1 后能运行，"
        "问题在 RDMA。",
    ),
    shown_by="every rank's time-out in one of the first collectives",
    is_symptom=Symptom.STOPPED_RANK,
    needs_an_operator=True,
    topics=("network", "pcie"),
    seen_in="written cases",
)
