"""Tables with the column names, host lists and encodings that people give them."""

import json

import pytest

from graphsvc.ingest.document import document_from_bytes
from graphsvc.ingest.jobs.step_records import last_header
from graphsvc.ingest.past_faults import parse_past_faults
from graphsvc.ingest.source import Origin
from support.hardware_files import AT_1400, parse_bytes


def causes(parsed):
    return " | ".join(each.cause for each in parsed.records.problems)


def steps(text):
    parsed = parse_bytes(text)
    return parsed.records.steps[0].rows.to_dict("list"), parsed


def faults(text):
    return parse_past_faults(document_from_bytes(text.encode(), Origin("faults")))


@pytest.mark.parametrize(
    ("encoding", "rack", "building"),
    [
        ("gb18030", "机柜一", "东区"),
        ("cp932", "ラック一", "東京データセンター"),
        ("cp1252", "Baie 1", "Zürich"),
        ("utf-16", "机柜一", "东区"),
    ],
)
def test_another_encoding_is_read_and_named(encoding, rack, building):
    rows = "".join(f"n{number},{rack},{building}\n" for number in range(3))
    parsed = parse_bytes(f"host,rack,building\n{rows}".encode(encoding))
    assert {(host.rack, host.building) for host in parsed.records.hosts} == {(rack, building)}
    assert f"was read as {encoding}" in causes(parsed)


def test_bytes_of_another_encoding_far_into_a_file_are_reported():
    rows = "".join(f"n{number},r1,east wing\n" for number in range(4000))
    parsed = parse_bytes(f"host,rack,building\n{rows}x,r1,Zürich\n".encode("cp1252"))
    assert [(each.line, "UTF-8" in each.cause) for each in parsed.records.problems] == [
        (4002, True)
    ]


@pytest.mark.parametrize(
    ("header", "rack", "doubted"),
    [
        ("Hostname,Rack ID,Rack Name", "a", "'rack_name'"),
        ("Server Name,Cabinet,Owner", "a", ""),
        ("node,Owner,RackNo", "b", ""),
        ("host,Rack U,Owner", "", "'rack_u'"),
    ],
)
def test_the_rack_is_found_or_asked_for(header, rack, doubted):
    parsed = parse_bytes(f"{header}\nn1,a,b\n")
    assert [(host.host, host.rack) for host in parsed.records.hosts] == [("n1", rack)]
    assert causes(parsed).partition(" is kept only as a fact")[0] == doubted


def test_a_topology_takes_host_lists():
    parsed = parse_bytes('Nodes,Leaf Switch,spine\nn[001-004],s1,p1\n"n[005-007], n008",s2,p1\n')
    assert parsed.counts == {"hosts": 8, "switches": 3}
    assert parsed.records.tree[-1].hosts == ("n005", "n006", "n007", "n008")


@pytest.mark.parametrize(
    "text",
    [
        "host,start,end date\nn[1-2],2026-09-21 14:00,2026-09-21 15:00\n",
        "Node Name,Opened At,Resolved At\nn1;n2,2026-09-21 14:00,2026-09-21 15:00\n",
        "host,Start Date,Start Time,End Date,End Time\nn[1-2],2026-09-21,14:00,2026-09-21,15:00\n",
        "host,start,end\nn1,2026-09-21 14:00,2026-09-21 15:00\n"
        "end;start;host\n2026-09-21 15:00;2026-09-21 14:00;n2\n",
    ],
)
def test_spellings_of_two_past_faults(text):
    read, problems = faults(text)
    assert [(each.host, each.start, each.end) for each in read] == [
        (host, AT_1400, AT_1400 + 3600) for host in ("n1", "n2")
    ]
    assert not problems


def test_a_column_that_is_not_understood_is_reported():
    assert "'back_in_pool'" in faults("host,start,Back in pool\nn1,2026-09-21,x\n")[1][0].cause
    assert "'pace'" in causes(parse_bytes("step,rank,pace\n1,0,2\n"))
    assert "'pace'" in causes(parse_bytes('{"step": 1, "rank": 0, "pace": 2}\n'))
    assert "'pod'" in causes(parse_bytes("ip,leaf,pod\n10.0.0.1,s1,p\n"))
    assert "'fan_speed'" in causes(parse_bytes("index, uuid, fan.speed [%]\n0, GPU-a, 3\n"))


@pytest.mark.parametrize("as_json", [False, True])
@pytest.mark.parametrize(
    "row",
    [
        {"timestamp": AT_1400, "step": 10, "rank": 0, "hostname": "n1", "step_time_s": 1.25},
        {"Time": AT_1400, "Step": 10, "Rank": 0, "Host": "n[1]", "Step Time (ms)": 1250},
        {"ts": AT_1400, "globalStep": 10, "global_rank": 0, "node": "n1", "iterTimeSec": 1.25},
    ],
)
def test_spellings_of_one_step(row, as_json):
    table = f"{','.join(row)}\n{','.join(map(str, row.values()))}\n"
    rows, parsed = steps(json.dumps(row) if as_json else table)
    assert rows == {"step": [10], "rank": [0], "time": [AT_1400], "step_time_s": [1.25]}
    assert (parsed.records.ranks[0].host, causes(parsed)) == ("n1", "")


def test_a_duration_without_a_unit_is_seconds_and_says_so():
    rows, parsed = steps("step,rank,compute_time\n1,0,0.9\n")
    assert rows["compute_time_s"] == [0.9]
    assert "compute_time has no unit" in causes(parsed)


@pytest.mark.parametrize(
    "second",
    [
        "step,rank,loss,step_time_s\n2,0,7.4,1.25\n",
        "loss,rank,step,step_time_s\n7.4,0,2,1.25\n",
        "\ufeffLoss;Step;Rank;Step Time (ms);job\n7.4;2;0;1250;\n",
    ],
)
def test_each_part_of_a_joined_table_is_read_by_its_own_header(second):
    rows, parsed = steps(f"step,rank,step_time_s,loss\n1,0,1.25,7.5\n{second}")
    assert (rows["step_time_s"], rows["loss"], causes(parsed)) == ([1.25, 1.25], [7.5, 7.4], "")
    assert last_header(f"1,0,1.25,7.5\n{second}".encode()) == second.encode().splitlines(True)[0]


@pytest.mark.parametrize("first", ["host,rack,type\nn1,r1,node", "Server Name;Rack ID\nn1;r1"])
@pytest.mark.parametrize("second", ["rack,host", "Cabinet,Machine"])
def test_joined_inventories(first, second):
    hosts = parse_bytes(f"{first}\n{second}\nr2,n2\n").records.hosts
    assert [(host.host, host.rack) for host in hosts] == [("n1", "r1"), ("n2", "r2")]


def test_joined_accounting():
    text = "JobID|State|NodeList\n1|FAILED|n1\nNodeList|JobID|State\nn2|2|COMPLETED\n"
    jobs = parse_bytes(text).records.jobs
    assert [(job.job, job.allocations[0].host) for job in jobs] == [("1", "n1"), ("2", "n2")]


def test_one_place_spelled_two_ways():
    parsed = parse_bytes("host,building\nn1,Cafe\u0301\nn2,Café\nn3,CAFÉ\n")
    assert parsed.counts["buildings"] == 2
    assert "'Café' and 'CAFÉ' count as two buildings" in causes(parsed)


def test_accounting_that_a_spreadsheet_saved():
    parsed = parse_bytes(
        '"job id";"STATE";"Start";"Node List"\n"1";"FAILED";"";"n1"\n2;FAILED;46286.5;n2\n'
    )
    assert [(job.job, job.status) for job in parsed.records.jobs] == [("1", "failed")]
    assert "Start is not a date" in causes(parsed)
