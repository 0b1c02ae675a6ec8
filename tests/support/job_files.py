"""Reads schedulers' and jobs' files as the folder reader does, without a folder."""

from graphsvc.ingest.document import document_from_bytes
from graphsvc.ingest.jobs.merge import merge_job_records
from graphsvc.ingest.read import parse
from graphsvc.ingest.source import Origin
from graphsvc.model.records import Records
from support import FIXTURES

TWO_PM = 1_789_999_200.0  # 2026-09-21 14:00 UTC, the day of the fixtures


def fixture(name):
    return (FIXTURES / "jobs" / name).read_text()


def parsed(content, job="7", **origin):
    data = content.encode() if isinstance(content, str) else content
    return parse(document_from_bytes(data, Origin("file", job=job, **origin)))


def read(*contents, **origin):
    records = Records()
    for content in contents:
        records.extend(parsed(content, **origin).records)
    merge_job_records(records)
    return records


def rows(records):
    """The steps, less the cells that are not given."""
    return [
        {name: value for name, value in row.items() if value == value}
        for table in records.steps
        for row in table.rows.to_dict("records")
    ]
