"""Values as people read them. Each public function is a filter in the templates."""

import re
from datetime import UTC, datetime
from math import log10

from graphsvc.faults.catalogue import CATALOGUE
from graphsvc.model import names, signals

UNKNOWN = "–"

_LEAST = 0.001
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_CLOCK_EVENTS = {
    signals.IDLE: "idle",
    signals.POWER_CAP: "power cap",
    signals.HARDWARE_SLOWDOWN: "hardware slowdown",
    signals.THERMAL: "heat",
    signals.POWER_BRAKE: "power brake",
}
_PART_KINDS = {
    "gpu": "GPU",
    "nic": "NIC",
    "dpu": "DPU",
    "link": "cable",
    "nvlink": "NVLink domain",
    "nvswitch": "NVSwitch",
}
_WORDS = {
    "gpu": "GPU",
    "gpus": "GPUs",
    "pcie": "PCIe",
    "nvlink": "NVLink",
    "gc": "GC",
    **{fault.kind: fault.title for fault in CATALOGUE.values() if fault.title},
    "guid": "GUID",
    "uuid": "UUID",
    "pci": "PCI",
    "nic": "NIC",
    "ok": "OK",
    "node_fail": "node failure",
    "xid": "Xid",
    "ecc": "ECC",
    "cpu": "CPU",
    "nccl": "NCCL",
    "a": "A",  # the ends of a cable
    "b": "B",
}


def words(identifier: str) -> str:
    """`gpu_thermal` is "GPU thermal"."""
    return _WORDS.get(identifier) or " ".join(
        _WORDS.get(word, word) for word in identifier.split("_")
    )


def deed_text(text: str, event: str) -> str:
    """A verdict's kinds are put in words. What a person wrote stays as it is."""
    if event == "noted" or event.startswith("action_"):
        return text
    verdicts, colon, note = text.partition(": ")
    return sentence(re.sub(r"\w+(?= on )", lambda kind: words(kind[0]), verdicts)) + colon + note


def sentence(text: str) -> str:
    """A name such as `n012` or `leaf-03` keeps its case."""
    is_word = text.partition(" ")[0].rstrip(",:").replace("'", "").isalpha()
    return text[0].upper() + text[1:] if is_word else text


def part_kind(name: str) -> str:
    kind = names.kind_of(name)
    return _PART_KINDS.get(kind, kind)


def part_label(name: str) -> str:
    """What tells a part from the others of its kind."""
    kind = names.kind_of(name)
    if kind == "link":
        return names.id_of(name).replace("--", " – ")
    return names.local_of(name) if kind == "rank" else names.id_of(name)


def moment(time: float | None) -> str:
    if not time:
        return UNKNOWN
    return f"{datetime.fromtimestamp(round(time), UTC):%Y-%m-%d %H:%M:%S} UTC"


def amount(value: float | None) -> str:
    if value is None:
        return UNKNOWN
    if 0 < abs(value) < _LEAST:
        return f"<{_LEAST}" if value > 0 else "0"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def quantity(value: float | None, unit: str, signal: str = "") -> str:
    """A signal's level. `widget.js` words the charts' readings alike."""
    if value is None:
        return "no data"
    match unit:
        case "share":
            return f"{amount(value * 100)}%"
        case "flag":
            return (("down", "up") if signal == "link_up" else ("no", "yes"))[bool(value)]
        case "code":
            return f"{value:.0f}" if value else "none"
        case "mask":
            reasons = [text for bit, text in _CLOCK_EVENTS.items() if int(value) & bit]
            return ", ".join(reasons) or ("other" if value else "none")
        case "ratio" if 0 < value < _LEAST:
            digits, power = f"{value:.1e}".split("e")
            return f"{digits} × 10{str(int(power)).translate(_RAISED)}"
        case "s/s":
            value, unit = value * 1000, "ms/s"
        case "MiB" if value >= 1024:
            value, unit = value / 1024, "GiB"
        case "B" | "B/s" if value >= 1000:
            thousands = min(int(log10(value) / 3), 4)
            value, unit = value / 1000**thousands, " kMGT"[thousands] + unit
    return amount(value) + (
        unit if unit[:1] in ("", "/", "×") else f" {unit}".removesuffix(" ratio")
    )


def money(value: float) -> str:
    return f"{value:,.2f}"


def percent(share: float | None, decimals: int = 0) -> str:
    return UNKNOWN if share is None else f"{share:.{decimals}%}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def harm(state: str, slowdown: float | None) -> str:
    """In the words of an incident's summary."""
    if state != "slow" or not slowdown:
        return state
    return f"{slowdown:.1f}× slower" if slowdown >= 1.5 else f"{slowdown - 1:.0%} slower"
