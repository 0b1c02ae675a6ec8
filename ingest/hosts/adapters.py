"""A host's RDMA adapters: their models, which tell a BlueField DPU, and their ports."""

import re

from graphsvc.ingest.hosts.transcript import Field
from graphsvc.ingest.readings import Readings
from graphsvc.model.records import EventRecord, NicRecord, PartRef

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


def note_port(
    nic: NicRecord, state: Field, layer: str, readings: Readings, *, is_up: bool
) -> list[EventRecord]:
    part = PartRef("nic", nic.host, nic.device)
    nic.facts["up"] = is_up
    if layer:
        nic.facts["link_layer"] = layer
    readings.add("link_up", part, float(is_up))
    return [] if is_up else [state.line.event("port_down", part)]
