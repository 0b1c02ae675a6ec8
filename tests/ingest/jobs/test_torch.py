import json
import os
import pickle

import pytest

from graphsvc.ingest.jobs.plain_pickle import load_plain
from graphsvc.model.errors import InputError
from graphsvc.model.records import Operation, PartRef
from support.job_files import fixture, read

DUMP = json.loads(fixture("flight-recorder.json"))
OUT_OF_MEMORY = "torch.OutOfMemoryError: CUDA out of memory. GPU 1 has a total capacity of 9 GiB\n"


def timeout(rank, label=""):
    return (
        f"{label}[rank{rank}]:[E921 14:00:00.0 ProcessGroupNCCL.cpp:1] [Rank 0] Watchdog caught "
        "collective operation timeout: WorkNCCL(SeqNum=2, OpType=ALLREDUCE, Timeout(ms)=1)\n"
    )


def test_each_rank_and_kind_once_in_order():
    records = read(fixture("watchdog.log"))
    assert [(event.kind, event.part.local, event.line) for event in records.events] == [
        ("out_of_memory", "1", 2),
        ("watchdog_timeout", "0", 3),
        ("rank_error", "2", 6),
    ]
    assert records.events[1].time == 1735689605.25  # the new year after the log's last date
    (progress,) = records.collectives
    assert (progress.communicator, progress.enqueued, progress.completed) == ("5", 11, 8)
    assert progress.waiting == (Operation(9, "all_gather", 8),)


def test_the_year_comes_from_the_folder_if_the_log_has_none():
    assert read(timeout(0), near=1_600_700_000).events[0].time == 1_600_696_800


@pytest.mark.parametrize(
    ("log", "origin", "rank"),
    [
        (f"[rank1]:[rank9]: {OUT_OF_MEMORY}", {}, "9"),
        (f"[1,9]<stderr>:{OUT_OF_MEMORY}", {}, "9"),
        (OUT_OF_MEMORY, {"rank": 9}, "9"),
        (OUT_OF_MEMORY + timeout(0) + timeout(2), {}, "1"),
        (OUT_OF_MEMORY + timeout(0) + timeout(1), {}, ""),
        (f"1: {OUT_OF_MEMORY}" + timeout(8, "1: "), {}, ""),  # the labels count nodes
        (
            fixture("nccl.log").replace("n1:", "0: n1:").replace("n2:", "1: n2:")
            + f"1: {OUT_OF_MEMORY}",
            {},
            "3",
        ),
    ],
)
def test_who_ran_out_of_memory(log, origin, rank):
    expected = PartRef("rank", "7", rank) if rank else PartRef("job", "7")
    assert read(log, **origin).events[0].part == expected


def test_a_rank_within_a_group_is_not_taken_for_one_of_the_job():
    repeat = "  what():  [PG ID 2 PG GUID 5(dp) Rank 0] " + timeout(6).partition("] [Rank 0] ")[2]
    assert [event.part.local for event in read(timeout(6) + repeat).events] == ["6"]


def test_a_failure_after_a_restart_is_a_new_one():
    steps = "".join(f"step {step} loss 2.5\n" for step in range(6))
    events = read(timeout(0) + steps + timeout(0)).events
    assert [event.line for event in events if event.kind == "watchdog_timeout"] == [1, 8]


def test_handled_errors_are_no_failures():
    log = "0: WARNING: ImportError: no apex\n0: Warning: CUDA out of memory, retrying\n"
    assert read(log + timeout(1)).events[0].kind == "watchdog_timeout"


@pytest.mark.parametrize(
    "content", [json.dumps(DUMP), *(pickle.dumps(DUMP, n) for n in (2, 5))], ids=["json", "2", "5"]
)
def test_a_dump_is_keyed_by_group_name_with_peers_in_ranks_of_the_job(content):
    records = read(content)
    assert [
        (c.rank, c.communicator, c.enqueued, c.completed, c.waiting) for c in records.collectives
    ] == [
        (3, "9", 7, 6, (Operation(40, "recv", 8, 1, 6), Operation(7, "all_gather", 8, None, 7))),
        (3, "3", 70, 70, ()),
    ]
    assert [each.ranks for each in records.communicators] == [(0, 1, 2, 3), (2, 3), (1, 3)]


def test_ids_are_not_guessed_when_they_do_not_pair_with_names():
    dump = DUMP | {"pg_config": DUMP["pg_config"] | {"4": {"ranks": "[0, 3]"}}}
    assert [each.communicator for each in read(json.dumps(dump)).collectives] == ["9"]


def test_an_empty_dump_still_tells_of_its_rank():
    empty = json.dumps({"pg_config": {}, "pg_status": {}})
    assert [(each.rank, each.enqueued) for each in read(empty, rank=5).collectives] == [(5, 0)]
    with pytest.raises(InputError, match="must end in its rank"):
        read(empty)


def test_a_pickle_with_a_global_is_refused():
    with pytest.raises(InputError, match="more than plain data"):
        read(pickle.dumps(DUMP | {"more": os.getcwd}))


def test_a_pickle_costs_no_more_than_its_size():
    assert load_plain(b"\x80\x02K\x01r\xff\xff\xff\x7f.", "file") == 1  # a far place in the memo
    with pytest.raises(InputError, match="key"):
        load_plain(pickle.dumps({(1, 2): 3}), "file")


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_plain_data_comes_back_whole(protocol):
    value = {
        "a": [-1, 70_000, 2**62, 0.5, None, True, False, "é" * 300],
        3: ((), (1,), (1, 2, 3, 4)),
    }
    assert load_plain(pickle.dumps(value, protocol), "file") == value
