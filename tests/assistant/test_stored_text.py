"""What the graph holds is said in Chinese, with or without its messages."""

import json
import re

import pytest

from graphsvc.assistant.voice import Voice
from graphsvc.graph.findings import finding_from
from graphsvc.incidents.history import IncidentHistory
from graphsvc.service.views import Views
from graphsvc.sim import Fault
from support import FIXTURES
from support.simulated import diagnose_scenario, two_jobs

# As commit 3fec417 wrote them for the same simulated incident, less the incident's series.
RELEASED = json.loads((FIXTURES / "released/stored_text.json").read_text())
CHINESE, ENGLISH = Voice("zh"), Voice("en")


@pytest.fixture
def views(database, cluster, tmp_path):
    scenario = two_jobs(Fault("host_link_errors"), Fault("warm_gpu", job="2"))
    diagnose_scenario(scenario, tmp_path, database, cluster)
    return Views(database, cluster)


def english_words(text):
    return set(re.findall(r"(?<![\w/:`-])[a-z]{3,}(?![\w/:`-])", text, re.ASCII)) - {"rank"}


def test_everything_that_is_stored_comes_back_as_messages(views):
    overview = views.overview()
    (incident,) = overview.incidents
    (findings,) = views.findings([incident.root]).values()
    changes = views.changes(0, kinds=["finding_opened", "incident_opened"])
    groups = [
        [incident.summary, incident.action, incident.confirm, incident.recovery.reason],
        [each.text for each in incident.evidence],
        [each.text for each in overview.warnings],
        [each.basis for each in overview.jobs],
        [each.text for each in findings],
        [each.text for each in changes],
    ]
    assert all(groups)
    said = [CHINESE.word(text) for group in groups for text in group]
    assert [text for text in said if english_words(text)] == []
    assert "messages" not in views.part("job/1").properties


def test_a_finding_without_messages_loads_and_keeps_its_figures():
    finding = finding_from(RELEASED["findings"][1])
    assert (finding.text, finding.facts.growth) == ("receive errors rose from 0 to 9.7/s", 1.0)
    assert CHINESE.reading(finding.signal, finding.text) == f"接收错误异常（{finding.text}）"


def test_an_incident_without_messages_takes_the_chinese_of_its_fault(views, database, cluster):
    database.run(
        "MATCH (i:Incident {cluster: $cluster}), (c:Cluster {cluster: $cluster}) "
        "SET i = $incident, i.cluster = $cluster, c += $state, c.messages = null",
        {"cluster": cluster, "incident": RELEASED["incident"], "state": RELEASED["state"]},
        write=True,
    )
    overview = views.overview()
    (incident,) = overview.incidents
    assert ENGLISH.verdict(incident) == RELEASED["incident"]["summary"]
    assert CHINESE.verdict(incident) == (
        "作业 1 慢了 50%：leaf-08:2 与 n0002:mlx5_7 之间的线缆正在丢包。"
    )
    assert CHINESE.action(incident).startswith("禁用 leaf-08 的端口 2，")
    assert CHINESE.confirm(incident).startswith("在 leaf-08 的端口 2 上")
    assert "runs at 77 °C" in CHINESE.warning(overview.warnings[0])
    (resumed,) = IncidentHistory(database, cluster, overview.at, live=True).open
    assert (resumed.id, resumed.alerts) == (incident.id, incident.alerts)
    assert len(resumed.alerts) > 50
