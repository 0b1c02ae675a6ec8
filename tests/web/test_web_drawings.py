from graphsvc.service.views import RankMap, StoredIncident, Victim
from graphsvc.web.drawings import incident_drawing
from graphsvc.web.links import Links
from graphsvc.web.odd_ranks import odd_ranks

CABLE = "link/leaf:7--spine:1"
PATH = ["job/1", "rank/1/0", "gpu/n1/0", "nic/n1/ib0", "link/leaf:1--n1:ib0", "port/leaf/1"]
PATH += ["switch/leaf", "port/leaf/7", CABLE]


def incident(jobs):
    return StoredIncident(
        *(CABLE, "link_errors", "hardware", 0.9, 1.0, jobs),
        path=PATH,
        ticket={"end_a": "port/leaf/7", "end_b": "port/spine/1"},
        victims=[Victim("c", job, 32_768, 4096, "slow", 2.0, 1.0, None) for job in jobs],
        cluster="c",
        status="open",
        opened=1.0,
        last_seen=1.0,
    )


def test_ports_become_lines_and_a_cable_shows_both_its_ends():
    drawing = incident_drawing(incident(["1"]), Links())
    row = [node.id for node in drawing.nodes if node.row == 0]
    assert row == [*PATH[:4], "switch/leaf", CABLE, "switch/spine"]
    assert [edge.label for edge in drawing.edges if edge.label] == ["port 1", "port 7", "port 1"]


def test_victims_collapse_however_many_there_are():
    drawing = incident_drawing(incident([str(job) for job in range(1, 501)]), Links())
    below = [node for node in drawing.nodes if node.row == 1]
    assert [node.label.partition("\n")[0] for node in below] == [
        "32,768 ranks affected",
        "Job 2",
        "Job 3",
        "497 more jobs",
    ]
    assert len({node.column for node in below}) == len(below)


def test_only_ranks_far_from_their_peers_stand_out():
    ratios = [1.02, None, 0.5, 1.3]
    ranks = RankMap("1", "", "", "", [], ["host/a"], [0, 1, 2, 3], [0, 0, 0, -1], ratios, ratios)
    assert [(each.rank, each.host) for each in odd_ranks(ranks)] == [(2, "host/a"), (3, None)]
