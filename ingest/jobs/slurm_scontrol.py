"""`scontrol show job -d`, also with `--oneliner`."""

import re

from graphsvc.ingest.jobs.slurm import SlurmJob, expand_nodes, parsed_jobs
from graphsvc.ingest.jobs.values import as_int
from graphsvc.ingest.source import Document, Origin, Parsed, Source
from graphsvc.ingest.timestamps import parse_time
from graphsvc.model.errors import InputError
from graphsvc.model.records import Problem

_START = re.compile(r"^[ \t]*(?=JobId=[0-9]+\s)", re.M)
_KEY = re.compile(r"(?<!\S)([A-Z][\w:/]{1,40})=")
_NODES = re.compile(r"(?<!\S)Nodes=(\S+) CPU_IDs=\S* Mem=\S* GRES(?:_IDX)?=(\S*)")
_FACTS = {
    "title": "JobName",
    "partition": "Partition",
    "account": "Account",
    "failed_node": "FailedNode",
    "log": "StdOut",
    "folder": "WorkDir",
}


def _recognise(document: Document) -> bool:
    # Batch scripts often print their own job above a log, which must still be read as one.
    found = _START.search(document.head)
    lines = [line for line in document.head.split("\n") if line.strip()]
    others = sum("=" not in line or "NCCL" in line or "iteration " in line for line in lines)
    return bool(found) and "JobState=" in document.head and others <= 5 + len(lines) // 10


def _parse(document: Document) -> Parsed:
    problems: list[Problem] = []
    jobs, line = [], 1
    for place, block in enumerate(_START.split(document.text())):
        try:
            if place:
                jobs.append(_job(block, line, document.origin))
        except InputError as error:
            problems.append(Problem(document.origin.file, error.cause, line))
        line += block.count("\n")
    return parsed_jobs("slurm-scontrol-job", jobs, document.origin.file, problems)


def _job(block: str, line: int, origin: Origin) -> SlurmJob:
    pieces = _KEY.split(block)
    fields: dict[str, str] = {}
    for key, value in zip(pieces[1::2], pieces[2::2], strict=True):
        fields.setdefault(key, value.partition("\n")[0].strip())
    if "NodeList" not in fields or "NumNodes" not in fields:
        raise InputError(f"job {fields['JobId'][:20]} is cut short")
    gres = {
        host: text
        for nodes, text in _NODES.findall(block)
        for host in expand_nodes(nodes, origin.file)
    }
    facts = {fact: fields.get(key, "") for fact, key in _FACTS.items()}
    facts["user"] = fields.get("UserId", "").partition("(")[0]
    if "ArrayJobId" in fields and fields.get("ArrayTaskId", "").isdigit():
        facts["array"] = f"{fields['ArrayJobId']}_{fields['ArrayTaskId']}"
    return SlurmJob(
        id=fields["JobId"],
        state=fields.get("JobState", ""),
        start=parse_time(fields.get("StartTime", ""), origin),
        end=parse_time(fields.get("EndTime", ""), origin),
        nodes=fields["NodeList"],
        gres=[gres[host] for host in expand_nodes(fields["NodeList"], origin.file) if host in gres],
        tres=fields.get("AllocTRES") or fields.get("TRES", ""),
        restarts=as_int(fields.get("Restarts")) or 0,
        het_leader=fields.get("HetJobId") or fields.get("PackJobId", ""),
        het_offset=as_int(fields.get("HetJobOffset") or fields.get("PackJobOffset")) or 0,
        facts=facts,
        line=line,
    )


SOURCE = Source("slurm-scontrol-job", _recognise, _parse)
