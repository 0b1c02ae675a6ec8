from pathlib import Path

import pytest

from graphsvc.assistant.ask import ask
from graphsvc.assistant.reading.lexicon import name_of
from graphsvc.faults.catalogue import CATALOGUE
from graphsvc.model.errors import InputError, LimitError
from graphsvc.service.views import Views
from support.action_site import ActionSite
from support.questions import labelled, mistakes
from support.troubled_cluster import ROOTS


@pytest.mark.parametrize("file", sorted(Path(__file__).parent.glob("*.toml")), ids=lambda p: p.stem)
def test_the_labelled_questions_are_answered_rightly(troubled, file):
    marks = {each["ask"]: mistakes(troubled, each) for each in labelled(file)}
    assert marks
    assert {question: wrong for question, wrong in marks.items() if wrong} == {}


def test_each_question_is_read_as_it_is_meant(troubled):
    _, *lines = Path(__file__).with_name("readings.tsv").read_text("utf-8").splitlines()
    misread = {}
    for question, topic, start in (line.split("\t") for line in lines):
        answer = ask(troubled, question)
        if answer.topic != topic or not answer.answer.startswith(start):
            misread[question] = answer.topic, answer.answer.splitlines()[0]
    assert lines
    assert misread == {}


@pytest.mark.parametrize(
    ("question", "told"),
    [
        ("which gpu is hottest and who is using it?", ["gpu/n0009/4: temperature 91", "user bob"]),
        ("who's affected by the bad cable?", [": 1 of 3.", "alice: "]),
        ("idle gpus per rack", ["rack/r004: 16; gpu/n0015/[0-7], gpu/n0016/[0-7]", "r001: 0"]),
        ("how many ports does spine-01 have", [": 32.", "port/spine-01/swp1"]),
        ("are n0009 and n0013 in the same rack", ["shared by host/n0009, host/n0013: none"]),
        ("is anything overheating", ["gpu/n0009/4: temperature 91"]),
        ("any errors on leaf-02", [": none.", "losing packets"]),
        ("which gpus have xid errors", ["\ngpu/n0014/2: Xid 31"]),
        ("are any cables bad?", ["\nlink/leaf-26:swp6--spine-02:swp26 looks bad"]),
        ("which rack is n0010 in", ["The rack of host/n0010:\nrack/r003"]),
        ("which parts are on n0009", ["Parts of host/n0009: 1.\ngpu/n0009/4"]),
        ("any ecc errors?", ["No part reports corrected memory errors"]),
        ("is xid 31 a hardware issue?", ["gpu/n0014/2", "memory page fault"]),
        ("which gpus are hotter than n0010", ['did not understand "hotter than"']),
    ],
)
def test_a_query_is_answered_from_the_graph(troubled, question, told):
    answer = ask(troubled, question).answer
    assert [text for text in told if text not in answer] == [], answer


def test_the_reasoning_runs_from_the_job_to_the_cause(troubled):
    answer = ask(troubled, "Why did job 4096 slow down?")
    assert ROOTS["cable"] in answer.answer
    assert "Disable port swp7 of leaf-02" in answer.answer
    assert answer.steps[0].startswith("Job 4096 (64 GPUs) is 2.0× slower, since")
    assert answer.steps[1].endswith(f"switch/leaf-02 → {ROOTS['cable']}.")
    assert any("receive errors rose" in step for step in answer.steps)
    assert answer.parts[:2] == ["job/4096", ROOTS["cable"]]


def test_a_chinese_question_gets_chinese_reasoning(troubled):
    answer = ask(troubled, "作业 4096 为什么变慢？")
    assert answer.language == "zh"
    assert "禁用 leaf-02 的端口 swp7" in answer.answer
    assert any("接收错误" in step for step in answer.steps)


def test_every_topic_of_a_fault_can_be_asked_about():
    for topic in {topic for fault in CATALOGUE.values() for topic in fault.topics}:
        assert name_of("fault", topic, "en") != name_of("fault", topic, "zh")


@pytest.mark.parametrize(
    ("said", "part"),
    [
        ("gpu 3 on n0012", "gpu/n0012/3"),
        ("n0012:3", "gpu/n0012/3"),
        ("gpu/n12/3", "gpu/n0012/3"),
        ("N0012.example.org", "host/n0012"),
        ("node 12", "host/n0012"),
        ("12号节点的3号卡", "gpu/n0012/3"),
        ("10.0.0.1", "host/n0001"),
        ("mlx5_4 of n0002", "nic/n0002/mlx5_4"),
        ("nic 4 of n0002", "nic/n0002/mlx5_4"),
        ("leaf 3", "switch/leaf-03"),
        ("leaf3 port 7", "port/leaf-03/swp7"),
        ("leaf-03:swp7", "port/leaf-03/swp7"),
        ("the cable between spine-03 and leaf-02", ROOTS["cable"]),
        ("spine-03:swp2--leaf-02:swp7", ROOTS["cable"]),
        ("rank 9 of job 4107", ROOTS["rank"]),
        ("rack 3", "rack/r003"),
    ],
)
def test_a_part_may_be_named_loosely(troubled, said, part):
    assert ask(troubled, f"is {said} ok?").parts[0] == part


@pytest.mark.parametrize("said", ["gpu 9 on n0012", "n0099", "leaf-03 port 99", "gpu 3", "job 7"])
def test_what_is_not_there_is_unknown(troubled, said):
    answer = ask(troubled, f"is {said} healthy?")
    assert "its state is unknown" in answer.answer
    assert not answer.incidents


@pytest.mark.parametrize("said", ["n3", "gpu 1 of n3", "leaf0"])
def test_a_part_without_telemetry_is_unknown(database, cluster, tmp_path, said):
    ActionSite(database, cluster, tmp_path).tick()
    assert "is unknown: there is no" in ask(Views(database, cluster), f"is {said} fine?").answer


def test_one_unknown_job_among_known_ones_is_mentioned(troubled):
    answer = ask(troubled, "how are jobs 4110 and 4111?")
    assert "Job 4110 is healthy" in answer.answer
    assert "cannot find job 4111" in answer.answer


def test_a_victim_is_not_blamed_or_drained(troubled):
    assert "only symptoms" in ask(troubled, "is n0003 broken?").answer
    assert "calls for no action" in ask(troubled, "drain n0003").answer


def test_the_host_of_an_absent_rank_shares_its_incident(troubled):
    assert [each.root for each in ask(troubled, "is n0012 ok?").incidents] == [ROOTS["rank"]]


def test_a_time_before_the_fault_has_no_incident(troubled):
    lead, now, *_ = ask(troubled, "was 4096 slow at 14:15?").answer.splitlines()
    assert lead.startswith("No incident is recorded for job 4096 from 2026-09-21 14:10:00")
    assert now.startswith("Now: Job 4096 is 2.0× slower")


@pytest.mark.parametrize(
    ("earlier", "question", "topic", "part"),
    [
        ("why is 4096 slow?", "what should we do?", "advice", ROOTS["cable"]),
        ("why is 4101 slow?", "are you sure?", "job", "job/4101"),
        ("what runs on n0009?", "and n0001?", "dependents", "host/n0001"),
        ("why is 4107 hung?", "where is rank 9?", "placement", ROOTS["rank"]),
        ("n0009 正常吗", "它以前坏过吗", "history", "host/n0009"),
        ("drain n0009", "and n0001?", "part", "host/n0001"),
    ],
)
def test_a_follow_up_goes_on_from_the_last_question(troubled, earlier, question, topic, part):
    answer = ask(troubled, question, history=[(earlier, "")])
    assert (answer.topic, answer.parts[0]) == (topic, part)


@pytest.mark.parametrize(
    "question", ["n0009能不能下线", "restart 4101?", "don't drain n0009", "should I drain n0009"]
)
def test_a_question_is_not_an_order(troubled, question):
    assert ask(troubled, question).topic not in ("act", "")


@pytest.mark.parametrize(
    ("question", "told"),
    [
        ("what is our goodput?", "The goodput of test-"),
        ("作业4096的有效训练时间是多少", "作业 4096 的有效训练时间占比为"),
        ("what's our MTBF?", "Against a target of 100,000"),
        ("do we have spares?", "can field a slice of 64 GPUs"),
        ("how much power does rack r001 draw?", "rack/r001 draws"),
    ],
)
def test_fleet_questions(troubled, question, told):
    assert told in ask(troubled, question).answer


@pytest.mark.parametrize(
    "question",
    ["\x00\x1b[2J", "\udcff job", "job " + "9" * 1900, "at 23:59 on 2026-13-45", "a-" * 999, "§ ?"],
    ids=range(6),
)
def test_nonsense_gets_an_answer_that_blames_nothing(troubled, question):
    answer = ask(troubled, question)
    assert answer.answer
    assert not answer.incidents


def test_an_empty_or_huge_question_is_refused(troubled):
    with pytest.raises(InputError, match="empty"):
        ask(troubled, " ")
    with pytest.raises(LimitError):
        ask(troubled, "why? " * 1000)
