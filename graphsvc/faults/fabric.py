"""Faults of the network. A cable that flaps or retrains counts errors too, so those come first."""

from graphsvc.faults.spec import (
    ByChance,
    ErrorCounter,
    Fault,
    Gauge,
    Lift,
    Symptom,
    Unfit,
    wordings,
)

LINK_SPEED = Fault(
    name="link_speed",
    blame="hardware",
    shown_by="a speed below its past or its siblings'",
    sits_on=("link",),
    harms=("slows",),
    remedy="restart_without_hosts",
    unfit=Unfit(states=("link_speed", "link_width", "lane_speed")),
    verdict=("{place} has negotiated a low speed", "{place} 协商到的速率偏低"),
    action=(
        "Reset {port} so that it trains again. If it stays slow, replace the cable.",
        "重置 {port}，使其重新协商。若仍然偏低，则更换线缆。",
    ),
    confirm=(
        "`mlxlink` on {port} shows a lower speed or width than the cable supports.",
        "在 {port} 上，`mlxlink` 显示的速率或宽度低于线缆的规格。",
    ),
    # A slow link costs time whether or not queues fill behind it.
    gauges=(
        Gauge("link_width", 0.9, "cause", only_changes=True),
        Gauge("lane_speed", 3.0, "cause", only_changes=True),
    ),
    causes=(Symptom.BACK_PRESSURE,),
    by_chance=ByChance.SELDOM,
    lifts=(Lift("switch", "switch"),),
    takes_port_down=True,
    warns_from=0.0,
    needs=("cables to hosts", "cables between switches", "link speeds"),
    topics=("cable", "network"),
)

LINK_FLAP = Fault(
    name="link_flap",
    leaves_part_down=True,
    blame="hardware",
    shown_by="a link that is down",
    sits_on=("link",),
    harms=("slows",),
    remedy="restart_without_hosts",
    unfit=Unfit(faulty=("link_up",), suspect=("link_downs",), states=("link_up",)),
    verdict=("{place} keeps going down", "{place} 反复断开"),
    action=(
        "Disable {port}, then reseat or replace the cable and its transceivers.",
        "禁用 {port}，然后重新插拔或更换线缆及其光模块。",
    ),
    confirm=("The switch's log shows {port} going down.", "交换机日志会显示 {port} 断开。"),
    # One drop may be a planned reset. A second within the window is flapping.
    counters=(ErrorCounter("link_downs", 0, least=1, slows_from=0.0, quiet_s=900, stops=True),),
    surfaces_as=("no_answer", "lost_peer", "wrong_gid", "wrong_interface"),
    causes=(Symptom.BACK_PRESSURE, Symptom.RESENDING),
    by_chance=ByChance.SOMETIMES,
    lifts=(Lift("switch", "switch"),),
    takes_port_down=True,
    warns_from=0.0,
    needs=("cables to hosts", "cables between switches", "link drops"),
    topics=("cable", "network"),
)

PORT_DOWN = Fault(
    name="port_down",
    kind="nic_failure",
    blame="hardware",
    sits_on=("nic", "host"),
    harms=("stops",),
    remedy="restart_without_hosts",
    unfit=Unfit(faulty=("shows_port_down",)),
    verdict=("the port of {place} is down", "{place} 的端口已断开"),
    action=(
        "Drain {host}, then check the cable, its transceivers and the switch's port.",
        "排空 {host}，然后检查线缆、光模块和交换机端口。",
    ),
    confirm=(
        "On {host}, `ibstat` or `ip link` shows the port down, and `mlxlink` says why.",
        "在 {host} 上，`ibstat` 或 `ip link` 会显示该端口断开，`mlxlink` 会给出原因。",
    ),
    shown_by="`ibv_devinfo` or `ip link`",
    signatures=wordings(0.85, r"NET/IB ?: (?:(?P<nic>[\w.-]+):\d+ )?Got .*event ?: port error"),
    surfaces_as=(
        "no_answer",
        "lost_peer",
        "wrong_gid",
        "wrong_interface",
        "first_collective_hangs",
    ),
    set_at_start_up=True,
    warns_from=0.0,
    topics=("cable", "network"),
    seen_in="written cases",
)

LINK_ERRORS = Fault(
    name="link_errors",
    blame="hardware",
    sits_on=("link",),
    harms=("slows",),
    remedy="restart_without_hosts",
    unfit=Unfit(),
    verdict=("{place} is losing packets", "{place} 正在丢包"),
    action=(
        "Disable {port}, then clean or replace the cable and its transceivers.",
        "禁用 {port}，然后清洁或更换线缆及其光模块。",
    ),
    confirm=(
        "`mlxlink -m -c` on {port} shows bit errors.",
        "在 {port} 上，`mlxlink -m -c` 会显示误码。",
    ),
    counters=(ErrorCounter("link_errors", slows_from=0.1),),
    gauges=(
        Gauge("received_light", 2.0, limit=-12.0),
        Gauge("sent_light", 2.0),
        Gauge("module_temperature", 12.0, limit=75.0),
        Gauge("raw_ber", 1.0, decades=True, limit=2e-4),
        Gauge("effective_ber", 2.0, "cause", decades=True, limit=1e-10),
    ),
    inferred_on="link",
    causes=(Symptom.BACK_PRESSURE, Symptom.RESENDING),
    must_show=True,
    by_chance=ByChance.OFTEN,
    lifts=(Lift("switch", "switch"),),
    one_way=True,  # errors are counted where they arrive
    takes_port_down=True,
    warns_from=0.0,
    needs=("cables to hosts", "cables between switches", "link errors"),
    topics=("cable", "network"),
)

SWITCH = Fault(
    name="switch",
    blame="hardware",
    shown_by="more of its cables failing together than chance allows",
    sits_on=("switch",),
    harms=("slows", "stops"),
    remedy="fix",
    unfit=Unfit(),
    verdict=("{place} is failing on several ports at once", "{place} 的多个端口同时出错"),
    action=(
        "Drain any hosts that are plugged into {place}, and move their jobs. Route traffic "
        "around it, then reboot or replace it.",
        "先排空直连 {place} 的主机并迁走其作业。让流量绕开它，然后重启或更换。",
    ),
    confirm=(
        "The log, temperatures and power supplies of {place} show the fault.",
        "{place} 的日志、温度和电源会显示该故障。",
    ),
    causes=(Symptom.BACK_PRESSURE, Symptom.RESENDING),
    must_show=True,
    by_chance=ByChance.NEVER,
    warns_from=0.0,
    needs=("cables to hosts", "cables between switches"),
    topics=("network",),
)

PAUSE_STORM = Fault(
    name="pause_storm",
    blame="hardware",
    sits_on=("nic",),
    harms=("slows", "stops"),
    remedy="restart_without_hosts",
    unfit=Unfit(),
    verdict=(
        "{place} cannot keep up, and holds the fabric back",
        "{place} 来不及接收，拖住了整个网络",
    ),
    action=(
        "Disable {port}, then check the NIC's firmware and PCIe link.",
        "禁用 {port}，然后检查网卡的固件和 PCIe 链路。",
    ),
    confirm=(
        "Back-pressure across the fabric stops once {port} is disabled.",
        "禁用 {port} 后，网络中的反压会消失。",
    ),
    inferred_on="nic",
    causes=(Symptom.BACK_PRESSURE,),
    must_show=True,
    by_chance=ByChance.OFTEN,
    takes_port_down=True,
    warns_from=0.75,  # any NIC pauses now and then
    needs=("GPU to NIC", "cables to hosts", "cables between switches", "waits and pauses"),
    topics=("network",),
)

CONGESTION = Fault(
    name="congestion",
    blame="workload",
    shown_by="back-pressure that ends at a port which is full or marks packets (ECN)",
    sits_on=("port",),
    harms=("slows",),
    remedy="fix",
    verdict=("{place} is healthy but full", "{place} 没有故障，但带宽已满"),
    action=(
        "Spread the traffic: turn on adaptive routing, or move a job. Replace nothing.",
        "分散流量：开启自适应路由，或迁移一个作业。不要更换任何部件。",
    ),
    confirm=(
        "{port} runs near its line rate with no errors, while its siblings have room.",
        "{port} 接近线速且没有错误，而同组端口仍有余量。",
    ),
    causes=(Symptom.BACK_PRESSURE, Symptom.SLOWED_SENDERS),
    must_show=True,
    by_chance=ByChance.VERY_OFTEN,
    normal_if_steady=True,
    needs=("cables to hosts", "cables between switches", "waits and pauses"),
    topics=("network",),
)
