"""Tells ConnectX adapters from BlueField DPUs and SuperNICs."""

import re

from graphsvc.model.records import NicRecord

# The number in `MT4129` is the PCI device id, in decimal.
_MODELS = {
    "4099": "ConnectX-3",
    "4115": "ConnectX-4",
    "4119": "ConnectX-5",
    "4121": "ConnectX-5 Ex",
    "4123": "ConnectX-6",
    "4124": "ConnectX-6 virtual function",
    "4125": "ConnectX-6 Dx",
    "4126": "ConnectX virtual function",
    "4127": "ConnectX-6 Lx",
    "4129": "ConnectX-7",
    "4131": "ConnectX-8",
    "41682": "BlueField",
    "41686": "BlueField-2",
    "41692": "BlueField-3",
}


def adapter_record(host: str, device: str, description: str) -> NicRecord:
    """`description` is any text that has the adapter's type or its product name."""
    nic = NicRecord(host, device)
    if found := re.search(r"\bMT(\d+)", description):
        nic.facts["model"] = _MODELS.get(found[1], found[0])
    if "supernic" in description.lower():
        nic.facts["supernic"] = True
    nic.dpu = "bluefield" in f"{description} {nic.facts.get('model')}".lower()
    return nic
