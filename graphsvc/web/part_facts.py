"""A part's properties, as words with units."""

from graphsvc.service.views import Part
from graphsvc.web.wording import amount, moment, sentence, words

_LABELS = {
    "gbps": "Speed",
    "from": "Since",
    "pci": "PCI address",
    "mac": "MAC address",
    "netdev": "Network interface",
    "clique": "NVLink clique",
    "stage": "Pipeline stage",
    "gpudirect": "GPUDirect",
    "inferred": "Number guessed from the allocation",
    "coarse": "Drawn without its ports",
    "missing_since": "Not listed since",
}
_VALUES = {"infiniband": "InfiniBand", "ethernet": "Ethernet", "rdma": "RDMA", "tcp": "TCP"}
_TIERS = {
    "switch": {1: "leaf", 2: "spine", 3: "core"},
    "link": {0: "host to leaf", 1: "leaf to spine", 2: "spine to core"},
}


def part_facts(part: Part) -> list[tuple[str, str]]:
    return [
        (_LABELS.get(key) or sentence(words(key)), _worded(part.kind, key, value))
        for key, value in part.properties.items()
        if value not in ("", []) and (value or key not in ("from", "coarse"))
    ]


def _worded(kind: str, key: str, value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return ", ".join(map(str, value))
    if not isinstance(value, int | float):
        return _VALUES.get(str(value), str(value)) if key in ("fabric", "transport") else str(value)
    if key in ("from", "until", "missing_since"):
        return moment(value)
    if key == "gbps":
        return f"{amount(value)} Gb/s"
    if key == "tier" and (name := _TIERS.get(kind, {}).get(int(value))):
        return f"{value} ({name})"
    return str(value) if isinstance(value, int) else amount(value)
