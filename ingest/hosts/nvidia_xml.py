"""`nvidia-smi -q -x`, schemas v10 to v13: each GPU's identity, NVLink clique and readings."""

import io
import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element, ParseError

from graphsvc.ingest.hosts.nvidia_fields import CLOCK_EVENT_BITS, LOST, SCALES, gpu_record, part_of
from graphsvc.ingest.limits import MAX_NESTING
from graphsvc.ingest.readings import Readings, leading_number
from graphsvc.ingest.source import Document, Parsed, Source
from graphsvc.ingest.timestamps import parse_time
from graphsvc.model.errors import InputError, LimitError
from graphsvc.model.records import EventRecord, GpuRecord, PartRef, Problem, Records

_ROOT = "<nvidia_smi_log>"
# From the root on, so that no DOCTYPE is ever seen: nothing is fetched, no entity is defined.
_REPORT = re.compile(rf"{_ROOT}.*?(?:</nvidia_smi_log>|\Z)", re.S)
_IDENTITY = {
    "uuid": "uuid",
    "pci": "pci/pci_bus_id",
    "cluster": "fabric/clusterUuid",
    "clique": "fabric/cliqueId",
    "model": "product_name",
    "serial": "serial",
    "firmware": "vbios_version",
    "mig": "mig_mode/current_mig",
    "fabric_health": "fabric/health/summary",
    "chassis_serial": "platformInfo/chassis_serial_number",
    "tray": "platformInfo/tray_index",
    "module": "platformInfo/module_id",
}
_POWER = ("gpu_power_readings", "power_readings")
_COUNTER = "clocks_event_reasons_counters/clocks_event_reasons_counters"
_FIRST_OF = {
    "clock": ("clocks/sm_clock",),
    "memory_clock": ("clocks/mem_clock",),
    "temperature": ("temperature/gpu_temp",),
    "memory_temperature": ("temperature/memory_temp",),
    "power": tuple(
        f"{p}/{kind}power_draw" for p in _POWER for kind in ("", "average_", "instant_")
    ),
    "power_limit": tuple(f"{p}/{kind}power_limit" for p in _POWER for kind in ("current_", "")),
    "utilization": ("utilization/gpu_util",),
    "memory_used": ("fb_memory_usage/used",),
    "pcie_replays": ("pci/replay_counter",),
    "pcie_width": ("pci/pci_gpu_link_info/link_widths/current_link_width",),
    "power_throttling": (f"{_COUNTER}_sw_power_cap",),
}
_SUM_OF = {
    "ecc_corrected": tuple(
        f"ecc_errors/volatile/{name}"
        for name in ("single_bit/total", "sram_correctable", "dram_correctable")
    ),
    "ecc_uncorrected": tuple(
        f"ecc_errors/volatile/{name}"
        for name in (
            "double_bit/total",
            "sram_uncorrectable",
            "sram_uncorrectable_parity",
            "sram_uncorrectable_secded",
            "dram_uncorrectable",
        )
    ),
    "rows_remapped": ("remapped_rows/remapped_row_corr", "remapped_rows/remapped_row_unc"),
    "thermal_throttling": (f"{_COUNTER}_sw_therm_slowdown", f"{_COUNTER}_hw_therm_slowdown"),
}
_LIMITS = {
    "max_clock_mhz": "max_clocks/sm_clock",
    "max_pcie_width": "pci/pci_gpu_link_info/link_widths/max_link_width",
    "default_power_limit_w": "*/default_power_limit",
}


def _parse(document: Document) -> Parsed:
    origin, text = document.origin, document.text()
    records, readings = Records(), Readings()
    gpus: dict[str, GpuRecord] = {}
    lost: dict[PartRef, EventRecord] = {}
    for report in _REPORT.finditer(text):  # `-l` prints one after another
        root, elements = _read(report, origin.file, records.problems)
        time = parse_time(root.findtext("timestamp", ""), origin)
        # GPUs are listed in NVML's order, unless `-i` picked some or one could not be reached.
        is_whole = leading_number(root.findtext("attached_gpus")) == len(root.findall("gpu"))
        for index, element in enumerate(elements):
            gpu = _gpu(element, root, origin.host, index if is_whole else None)
            gpus[gpu.pci or str(index)] = gpu
            part = part_of(gpu)
            if found := LOST.search(" ".join(element.itertext())):
                lost.setdefault(part, EventRecord("gpu_lost", part, time, text=found[0]))
            for signal, value in _readings(element):
                readings.add(signal, part, value * SCALES.get(signal, 1), time=time)
    if not gpus:
        first = next(iter(records.problems), Problem("", "nvidia-smi lists no GPU"))
        raise InputError(first.cause, origin.file, first.line)
    records.gpus, records.events = list(gpus.values()), list(lost.values())
    records.series = readings.batches()
    counts = {
        "gpus": len(gpus),
        "nvlink_domains": len({gpu.clique for gpu in records.gpus} - {""}),
        "series": len(readings),
        "events": len(lost),
    }
    return Parsed(SOURCE.format, records, counts)


def _read(
    report: re.Match[str], file: str, problems: list[Problem]
) -> tuple[Element, list[Element]]:
    """The root, and the GPUs that are whole."""
    from defusedxml.ElementTree import iterparse

    root, gpus, depth = Element("nvidia_smi_log"), [], 0
    try:
        for event, element in iterparse(io.StringIO(report[0]), ("start", "end")):
            root = element if depth == 0 else root
            depth += 1 if event == "start" else -1
            if depth > MAX_NESTING:
                raise LimitError(f"XML is nested more than {MAX_NESTING} deep", file)
            if event == "end" and depth == 1 and element.tag == "gpu":
                gpus.append(element)
    except ParseError as error:
        line = report.string.count("\n", 0, report.start()) + error.position[0]
        problems.append(Problem(file, f"not valid XML: {str(error).partition(':')[0]}", line))
    return root, gpus


def _gpu(element: Element, root: Element, host: str, index: int | None) -> GpuRecord:
    said = {key: element.findtext(path, "").strip() for key, path in _IDENTITY.items()}
    said |= {"pci": element.get("id") or said["pci"], "driver": root.findtext("driver_version", "")}
    gpu = gpu_record(host, index, said)
    for fact, path in _LIMITS.items():
        if (value := leading_number(element.findtext(path))) is not None:
            gpu.facts[fact] = value
    if instances := len(element.findall("mig_devices/mig_device")):
        gpu.facts["mig_devices"] = instances
    return gpu


def _readings(gpu: Element) -> Iterator[tuple[str, float]]:
    for signal, paths in (_FIRST_OF | _SUM_OF).items():
        values = [n for path in paths if (n := leading_number(gpu.findtext(path))) is not None]
        if values:
            yield signal, sum(values) if signal in _SUM_OF else values[0]
    if (failure := gpu.findtext("remapped_rows/remapped_row_failure")) in ("Yes", "No"):
        yield "remap_failed", float(failure == "Yes")
    states = {
        bit: gpu.findtext(f"clocks_{word}_reasons/clocks_{word}_reason_{reason}", "")
        for word in ("event", "throttle")
        if gpu.find(f"clocks_{word}_reasons") is not None
        for reason, bit in CLOCK_EVENT_BITS.items()
    }
    if any(state.endswith("Active") for state in states.values()):
        yield "clock_events", sum(bit for bit, state in states.items() if state == "Active")


SOURCE = Source("nvidia-smi-xml", lambda document: _ROOT in document.head, _parse)
