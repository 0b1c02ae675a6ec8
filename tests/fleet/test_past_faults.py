import json
from datetime import UTC, datetime

import pytest

from graphsvc.ingest.document import document_from_bytes
from graphsvc.ingest.past_faults import PastFault, parse_past_faults
from graphsvc.ingest.source import Origin
from graphsvc.ingest.text import encoding_remark
from graphsvc.model.errors import InputError
from graphsvc.model.records import Problem


def parse(text, encoding="utf-8"):
    return parse_past_faults(document_from_bytes(text.encode(encoding), Origin("faults")))


def march(day, hour=0):
    return datetime(2026, 3, day, hour, tzinfo=UTC).timestamp()


def event(day, kind, what="GPU"):
    about = {"Level": "Hardware Failure", "Class": what}
    return {"node_id": "a", "event_time": day, "event_type": f"fault_{kind}", "fault_type": about}


def test_a_spreadsheets_csv_is_read():
    text = (
        "Faults in March;;;\r\n\r\nNode;Opened;Closed;Component\r\n"
        "N001.example.org;02/03/2026 08:00;14/03/2026 09:00;GPU\r\n;;;\r\nn002;2026-03-20;;\r\n"
    )
    assert parse(text, "utf-16") == (
        [
            PastFault("n001", march(2, 8), march(14, 9), "unknown", "GPU", ""),
            PastFault("n002", march(20), None, "unknown", "unknown", ""),
        ],
        [Problem("faults", encoding_remark("utf-16"))],
    )


def test_a_spreadsheets_serial_dates_are_read():
    faults, _ = parse("host,start,end\nn1,46083.25,46184\n")
    assert (faults[0].start, faults[0].end) == (march(2, 6), march(2) + 101 * 86_400)


def test_bad_rows_are_named_and_the_rest_kept():
    faults, problems = parse(
        "host,start,end\nn1,2026-03-02,\n,2026-03-02,\nn2,soon,\nn3,2026-03-02,2026-03-01\nn4,7,\n"
    )
    assert [fault.host for fault in faults] == ["n1"]
    assert [(problem.line, problem.cause) for problem in problems] == [
        (3, "the row names no host"),
        (4, "'soon' is not a date"),
        (5, "the fault ends before it starts"),
        (6, "'7' is not a date"),
    ]


def test_an_end_belongs_to_the_start_of_its_own_type():
    events = [event(1, "start"), event(2, "start", "Fan"), event(3, "end", "Fan"), 7]
    faults, problems = parse(json.dumps([*events, event(4, "end", "NIC")]))
    assert [(f.kind, f.blame, f.end) for f in faults] == [
        ("GPU", "hardware", None),
        ("Fan", "hardware", 3 * 86_400),
    ]
    assert len(problems) == 2


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "needs the columns host and start"),
        ("host,rack\nn1,r1\n", "needs the columns host and start"),
        ("host,start\n", "lists no fault"),
        ("host,start\nn1,03/04/2025 10:00\n", "could be two dates"),
        ('{"a": 1}', "is a list of"),
        ('[{"node_id": 3}]', "event 1 needs"),
    ],
)
def test_an_unusable_file_says_why(text, cause):
    with pytest.raises(InputError, match=cause):
        parse(text)
