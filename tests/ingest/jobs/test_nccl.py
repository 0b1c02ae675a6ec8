import re
from dataclasses import astuple

import pytest

from graphsvc.ingest.jobs.merge import merge_job_records
from graphsvc.model.records import PartRef
from support.job_files import TWO_PM, fixture, parsed, read, rows

LOG = fixture("nccl.log")


def init(host, pid, rank, size, name, label=""):
    return (
        f"{label}{host}:{pid}:1 [0] NCCL INFO comm 0x{name} rank {rank} nranks {size} cudaDev 0 "
        f"nvmlDev {pid % 10} busId {pid % 10 + 1}000 commId 0x{name} - Init COMPLETE\n"
    )


def placement(records):
    groups = sorted(each.ranks for each in records.communicators)
    return records.ranks, groups, sorted(astuple(each)[1:] for each in records.channels)


def test_ranks_communicators_and_channels_in_ranks_of_the_job():
    records = read(LOG)
    ranks, groups, channels = placement(records)
    assert [(r.host, r.gpu, r.pci, r.nics, r.gpudirect) for r in ranks] == [
        ("n1", 0, "0000:1b:00", (), None),
        ("n1", 5, "0004:00:00", ("mlx5_2",), True),
        ("n2", 0, "0000:1b:00", ("mlx5_0",), True),
        ("n2", 5, "0004:00:00", ("mlx5_1",), False),
    ]
    assert groups == [(0, 1, 2, 3), (1, 3)]
    assert channels == [(1, 2, 1, "mlx5_4", "mlx5_0"), (1, 3, 2, "mlx5_2", "mlx5_1")]
    assert [each.aliases for each in records.hosts] == [("192.0.2.1",), ("192.0.2.2",)]


@pytest.mark.parametrize("owners", [("n1:", "n2:"), ("n1:10", "n1:11", "n2:10", "n2:11")])
def test_one_file_for_each_host_or_rank_gives_the_same(owners):
    lines = LOG.splitlines(keepends=True)
    records = read(*("".join(x for x in lines if x.startswith(owner)) for owner in owners))
    assert placement(records) == placement(read(LOG))
    merge_job_records(records)
    assert placement(records) == placement(read(LOG))


def test_lines_written_into_each_other():
    assert placement(read(LOG.replace("COMPLETE\n", "COMPLETE "))) == placement(read(LOG))


def test_a_torn_line_invents_no_host():
    torn = "1:11:31 [1] NCCL INFO Channel 00/0 : 1[5] -> 2[0] [send] via NET/IB/0\n"
    result = parsed(
        LOG + torn + "n1:11:31 [1] NCCL INFO Channel 00/0 : 1[5] -> 2[0] [send] via NET/I"
    )
    assert result.counts == {"hosts": 2, "gpus": 4, "processes": 4}
    assert [problem.line for problem in result.records.problems] == [18]


def test_a_restart_replaces_the_run_before():
    again = re.sub(r":1(\d):", r":9\1:", LOG).replace("0x0f1", "0x0f2").replace("n2:", "n3:")
    assert [rank.host for rank in read(LOG + again).ranks] == ["n1", "n1", "n3", "n3"]


def test_groups_side_by_side_are_not_taken_for_the_job():
    def files(label):
        return [
            "".join(init(f"n{n}", r, r, 2, f"a{n}", label(2 * n + r)) for r in (0, 1))
            for n in (0, 1)
        ]

    records = read(*files(lambda rank: ""))
    assert not records.ranks
    assert "no one communicator" in records.problems[0].cause
    assert placement(read(*files(lambda rank: f"{rank}: ")))[1] == [(0, 1), (2, 3)]


@pytest.mark.parametrize(
    ("said", "used", "nics"),
    [
        ("", 2, ()),  # the first virtual NIC may be the two fused
        ("", 3, ("b",)),
        ("NET/IB : Made virtual device [2] name=a+b speed=800000 ndevs=2", 2, ("a", "b")),
        ("NET/IB : Using [0]={[0] c:1/RoCE, [1] d:1/RoCE} [RO]", 0, ("c", "d")),
    ],
)
def test_virtual_nics_are_named_only_when_certain(said, used, nics):
    texts = ["NET/IB : Using [0]a:1/IB [1]b:1/IB", said]
    texts.append(f"Channel 00/0 : 0[0] -> 1[0] [send] via NET/IBext_v9/{used}/GDRDMA")
    log = init("n1", 0, 0, 2, "a") + "".join(f"n1:0:2 [0] NCCL INFO {text}\n" for text in texts)
    assert read(log).ranks[0].nics == nics


def test_tcp():
    assert read(LOG.replace("via NET/IB", "via NET/Socket")).ranks[3].transport == "tcp"


@pytest.mark.parametrize(
    ("said", "part"),
    [
        ("with error 12, opcode 0, len 0, vendor err 129", PartRef("host", "n1")),
        ("with status=12 opcode=0 len=0 vendor err 129 (Recv) hca a", PartRef("nic", "n1", "a")),
        ("with status=IBV_WC_RETRY_EXC_ERR(12) vendor_err=129 hca a", PartRef("nic", "n1", "a")),
    ],
)
def test_rdma_errors(said, part):
    line = "[2026-09-21 14:00:00] n1:1:2 [0] net_ib.cc:9 NCCL WARN NET/IB : Got completion "
    event, _ = read(f"{line}from peer 192.0.2.2<4000> {said}\n" * 3).events
    assert (event.part, event.code, event.count, event.time) == (part, 12, 3, TWO_PM)
    assert (event.facts["peer"], event.facts["vendor_error"]) == ("192.0.2.2", 129)


def test_ras_text_counts_the_ranks_that_it_does_not_list():
    records = read(fixture("ras.txt"), LOG)
    assert {each.rank: each.enqueued for each in records.collectives} == {
        0: 50,
        1: 50,
        2: 50,
        3: 49,
    }
    assert {each.communicator for each in records.collectives} == {"0xf1"}
    assert placement(records) == placement(read(LOG))


def test_ras_text_names_a_dead_rank():
    errors = (
        "Errors\n======\n\nDEAD\n  Process 11 on node 192.0.2.2 managing GPU 1\n\n"
        "#0-0 (f1) INCOMPLETE\n  The missing rank: 3\n"
    )
    (event,) = read(fixture("ras.txt").partition("Warnings")[0] + errors).events
    assert (event.kind, event.part.local, event.facts["dead"]) == ("rank_unresponsive", "3", True)


def test_ras_json_is_in_ranks_of_the_job():
    records = read(fixture("ras.json"))
    assert [(c.communicator, c.rank, c.enqueued) for c in records.collectives] == [
        ("0xb", 1, 8),
        ("0xa", 0, 5),
        ("0xa", 1, 5),
    ]
    assert [(event.part.local, event.time) for event in records.events] == [("2", TWO_PM)]


def test_the_inspector_times_one_kind_of_collective():
    records = read(fixture("inspector.jsonl"))
    found = [(row["step"], row["rank"], row["comm_time_s"]) for row in rows(records)]
    assert found == [(1, 0, 0.25), (1, 1, 0.5), (3, 0, 0.25), (3, 1, 0.5)]
    assert [rank.host for rank in records.ranks] == ["n1", "n1"]


def test_the_inspector_takes_the_step_numbers_of_the_log():
    log = fixture("megatron.log").replace("14:00:20", "14:13:30")
    found = [row for row in rows(read(fixture("inspector.jsonl"), log)) if row["rank"] >= 0]
    assert [(row["step"], row["comm_time_s"]) for row in found] == [(102, 0.25), (102, 0.5)]
