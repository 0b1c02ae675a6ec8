"""What is read from a job's errors and from its launchers."""

import pytest

from graphsvc.ingest.jobs.output.writers import Writer, split_line
from graphsvc.ingest.read import LogStream, UnrecognisedError
from graphsvc.ingest.source import Origin
from support.job_files import parsed, read
from support.job_output import STEPS, others_time_out, prefixed, raised, summary


@pytest.mark.parametrize(
    ("prefix", "writer"),
    [
        (" 12: [default3]:[rank99]: ", Writer(99, 12, 3)),
        ("[rank1]:[rank9]: ", Writer(9, local=1)),
        ("[1,4]<stderr>:", Writer(label=4)),
        ("[pod/Job-worker-1/main] 2026-09-21T14:00:00.5Z ", Writer(host="job-worker-1")),
        ("node-7.example.org: ", Writer(host="node-7")),
        ("(RayTrainWorker pid=31, ip=192.0.2.2) ", Writer(host="192.0.2.2", pid=31)),
    ],
)
def test_prefixes_say_who_wrote_a_line(prefix, writer):
    assert split_line(f"{prefix}KeyError: 1") == (writer, "KeyError: 1")


@pytest.mark.parametrize("line", ["srun: error: x", "python3: no file", "run2.sh: line 1"])
def test_a_programs_name_is_no_host(line):
    assert split_line(line) == (Writer(), line)


def test_torchruns_summary_places_all_the_ranks_of_its_host():
    ranks = read(summary(9)).ranks
    assert [(r.rank, r.host, r.gpu) for r in ranks] == [(8 + n, "n2", n) for n in range(4)]


def test_sruns_tasks_are_ranks_only_where_they_start_none():
    several = read("srun: error: n1: tasks 4-5,7: Terminated\n").ranks
    assert [(rank.rank, rank.host) for rank in several] == [(4, "n1"), (5, "n1"), (7, "n1")]
    assert read(raised("KeyError: 1", 9) + "srun: error: n1: task 1: Killed\n").ranks == []


@pytest.mark.parametrize("code", [-9, 137, 247])
def test_an_exit_code_may_stand_for_a_signal(code):
    assert (
        read(f"pdsh@n0: n1: ssh exited with exit code {code}\n").events[0].facts["signal"]
        == "SIGKILL"
    )


def test_tracebacks_that_interleave_keep_their_own_errors():
    one, other = (raised(f"pkg.Odd{rank}", rank).splitlines(keepends=True) for rank in (1, 2))
    events = read("".join(a + b for a, b in zip(one, other, strict=True))).events

    assert [(e.part.local, e.text, e.line) for e in events] == [
        ("1", "pkg.Odd1", 7),
        ("2", "pkg.Odd2", 8),
    ]


def test_a_loggers_prefix_on_each_line_of_a_traceback():
    (event,) = read(prefixed("ERROR 09-21 14:00:00 [core.py:5] ", raised("KeyError: 1"))).events
    assert event.text == "KeyError: 1"


def test_a_large_log_and_one_read_line_by_line_give_the_same_events():
    log = STEPS + raised("KeyError: 1", 5) + summary(5) + others_time_out(0)
    stream = LogStream(Origin("file", job="7"))
    for line in log.splitlines():
        stream.feed([line])

    def meaning(records):
        return [(e.kind, e.part, e.text, e.line, e.facts.get("last_lines")) for e in records.events]

    large = read(log + "nothing of interest\n" * 30_000)
    assert meaning(stream.result().records) == meaning(large) == meaning(read(log))


def test_errors_at_every_step_do_not_pile_up():
    steps = (f"step {n} loss 2\n" + raised("KeyError: 1", 0) * (n % 4 == 0) for n in range(20_000))
    assert len(read("".join(steps)).events) <= 2001


def test_a_tools_error_in_a_hosts_folder_is_no_jobs():
    with pytest.raises(UnrecognisedError):
        parsed("cp: error writing 'a': No space left on device\n", job="", host="n1")
