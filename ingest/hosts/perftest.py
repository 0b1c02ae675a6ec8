"""`ib_write_bw` and its siblings. Each end prints both ends' addresses, which joins their files."""

import re

from graphsvc.ingest.hosts.run_times import dated, started
from graphsvc.ingest.hosts.transcript import Line, sections, transcript_source
from graphsvc.model.records import EventRecord, PartRef, Problem, Records

_OPENING = r"((?:RDMA_Write|RDMA_Read|Send)(?:_imm)?(?: Bidirectional)?)(?: Post List)? BW Test"
_TITLE = re.compile(rf"\s*{_OPENING}")
_DEVICE = re.compile(r"Device\s*: (\S+)")
_QUEUES = re.compile(r"Number of qps\s*: (\d+)")
_ADDRESS = r"{} address: (LID \w+) (QPN \w+ PSN \w+)(?:.*\n\s*(GID: \S+))?"
_UNIT = re.compile(r"BW average\[(Gb|MB|MiB)/sec\]")
_ROW = re.compile(r"^\s*(\d+)\s+\d+\s+[\d.]+\s+(\d+\.\d+)\s+\d+\.\d+.*$", re.M)
_FAILED = re.compile(r"^.*(?:Completion with error|Failed status \d+).*$", re.M)
# What older versions call MB is also 2**20 bytes.
_GB_PER_S = {"Gb": 1 / 8, "MB": 2**20 / 1e9, "MiB": 2**20 / 1e9}


def _run(host: str, test: str, lines: list[Line]) -> EventRecord | None:
    text = "\n".join(line.text for line in lines)
    device, unit, queues = _DEVICE.search(text), _UNIT.search(text), _QUEUES.search(text)
    local, remote = (re.search(_ADDRESS.format(end), text) for end in ("local", "remote"))
    failed, rows = _FAILED.search(text), list(_ROW.finditer(text))
    is_whole = bool(rows and unit and "-----" in text[rows[-1].end() :])
    if not (device and local and remote and (failed or is_whole)):
        return None
    shown = failed or rows[-1]
    line = lines[text.count("\n", 0, shown.end())]
    return line.event(
        "rdma_test",
        PartRef("nic", host, device[1]),
        work="" if failed else f"{test} {rows[-1][1]} {queues[1] if queues else 1}",
        gb_per_s=float(rows[-1][2]) * _GB_PER_S[unit[1]] if unit and not failed else 0.0,
        queue=f"{local[1]} {local[2]}",
        peer_queue=f"{remote[1]} {remote[2]}",
        peer_address=remote[3] or remote[1],
    )


def _read(host: str, lines: list[Line]) -> Records:
    records = Records()
    stamps = [(line.number, time) for line in lines if (time := started(line.text))]
    previous = 0
    for title, own in sections(lines, _TITLE):
        first = own[0]
        times = [time for number, time in stamps if previous < number < first.number]
        previous = first.number
        if event := _run(host, title[1], own):
            records.events.append(dated(event, times[-1] if times else None))
        else:
            cause = "this bandwidth test has no whole result, so it clears nothing"
            records.problems.append(Problem(first.file, cause, first.number))
    return records


SOURCE = transcript_source("perftest", _OPENING, _read)
