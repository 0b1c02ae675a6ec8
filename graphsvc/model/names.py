"""The names of parts. A name is a place: `gpu/n012/3` outlives the device that sits there."""

import re
from functools import lru_cache
from sys import intern  # a large cluster spells each name in many places

LABELS = {
    "building": "Building",
    "rack": "Rack",
    "host": "Host",
    "gpu": "Gpu",
    "nic": "Nic",
    "dpu": "Dpu",
    "disk": "Disk",
    "nvswitch": "NvSwitch",
    "nvlink": "NvlinkDomain",
    "storage": "Storage",
    "switch": "Switch",
    "port": "Port",
    "link": "Link",
    "job": "Job",
    "rank": "Rank",
}
IN_A_HOST = ("host", "gpu", "nic", "dpu", "disk", "nvswitch")

_IPV4 = re.compile(r"\d{1,3}(\.\d{1,3}){3}")
_AROUND_A_GUID = re.compile(r"^[SHR]-|:")
_PCI = re.compile(r"(?:PCI:)?(?:([0-9a-f]{1,8}):)?([0-9a-f]{2}):([0-9a-f]{2})(?:\.\d)?", re.I)
_STAND_IN = re.compile(r"[\d.]+|.*:.*|[0-9a-f]{12}|(?:.*-)?(?:exporter|dcgm)(?:-\w+)?-[a-z0-9]{5}")


@lru_cache(maxsize=1 << 18)
def short_host(text: str) -> str:
    """`N012.example.org:9100` is `n012`. Addresses stay whole, less their port."""
    text = text.strip().lower()
    if text.startswith("["):
        return text[1:].partition("]")[0]
    if text.count(":") > 1:
        return text
    text = text.partition(":")[0]
    return text if _IPV4.fullmatch(text) else text.partition(".")[0]


@lru_cache(maxsize=1 << 16)
def stands_in(host_name: str) -> bool:
    """Whether it only stands for a host: an address, a container's id or an exporter's pod."""
    return bool(_STAND_IN.fullmatch(host_name))


def guid(text: str) -> str:
    """One spelling of an InfiniBand GUID, or "" if the text is none."""
    if not text:
        return ""
    try:
        return f"0x{int(_AROUND_A_GUID.sub('', text.strip()), 16):016x}"
    except ValueError:
        return ""


def pci(text: str) -> str:
    """One spelling of a PCI address, `0000:9b:00`, or "". Xids omit the function, so we do too."""
    found = _PCI.fullmatch(text.strip())
    if not found:
        return ""
    return f"{int(found[1] or '0', 16):04x}:{found[2].lower()}:{found[3].lower()}"


def host(name: str) -> str:
    return intern(f"host/{name}")


def rack(name: str) -> str:
    return f"rack/{name}"


def gpu(host_name: str, index: int | str) -> str:
    return intern(f"gpu/{host_name}/{index}")


def nic(host_name: str, device: str) -> str:
    return intern(f"nic/{host_name}/{device}")


def disk(host_name: str, device: str) -> str:
    return f"disk/{host_name}/{device}"


def switch(name: str) -> str:
    return f"switch/{name}"


def port(switch_name: str, number: int | str) -> str:
    return intern(f"port/{switch_name}/{number}")


def link(one_end: str, other_end: str) -> str:
    """The cable between two parts, each a NIC or a port."""
    return "link/" + "--".join(
        sorted(f"{owner_of(end)}:{local_of(end)}" for end in (one_end, other_end))
    )


def job(job_id: str) -> str:
    return f"job/{job_id}"


def rank(job_id: str, number: int) -> str:
    return f"rank/{job_id}/{number}"


def kind_of(name: str) -> str:
    return name.partition("/")[0]


def id_of(name: str) -> str:
    """All that follows the kind: `4096` of `job/4096`."""
    return name.partition("/")[2]


def owner_of(name: str) -> str:
    """The host, switch or job that a part belongs to: `n012` of `gpu/n012/3`."""
    kind, _, rest = name.partition("/")
    # A Kubernetes job is `namespace/name`, and a port may be `Ethernet1/1`.
    return rest.rpartition("/")[0] if kind == "rank" else rest.partition("/")[0]


def local_of(name: str) -> str:
    """The part within its owner: `3` of `gpu/n012/3`."""
    return id_of(name)[len(owner_of(name)) + 1 :]


def job_of(name: str) -> str:
    """The id of the job that a job's or a rank's name refers to; "" for any other part."""
    return {"job": id_of, "rank": owner_of}.get(kind_of(name), lambda _: "")(name)
