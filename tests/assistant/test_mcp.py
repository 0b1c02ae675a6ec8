import asyncio
import json
import os
import sys
import time

import pytest
from mcp import Client, StdioServerParameters

from graphsvc.assistant.answer import Asker
from graphsvc.assistant.mcp.server import mcp_server
from graphsvc.assistant.mcp.tools import Tools
from graphsvc.service.config import Config
from graphsvc.service.views import Views
from support.action_site import ActionSite
from support.mcp_calls import call
from support.troubled_cluster import ROOTS


def server_of(views, config=None, may_act=False):
    def views_of(cluster):
        return Views(views.database, cluster or views.cluster)

    return mcp_server(Tools(views_of, config or Config(), lambda _: Asker("agent", may_act)))


@pytest.fixture(scope="module")
def server(troubled):
    return server_of(troubled)


def test_tools_are_described_and_say_whether_they_write(server):
    async def listed():
        async with Client(server) as client:
            return (await client.list_tools()).tools

    tools = asyncio.run(listed())
    assert all(tool.description and tool.output_schema for tool in tools)
    assert all("context" not in tool.input_schema["properties"] for tool in tools)
    writing = {
        t.name: t.annotations.destructive_hint for t in tools if not t.annotations.read_only_hint
    }
    assert writing == {"propose_actions": False, "run_action": True}


def test_from_the_status_to_the_cable(server):
    status = call(server, "cluster_status")
    assert status["jobs_by_state"] == {"slow": 2, "hung": 1, "healthy": 1}
    assert len(json.dumps(status)) < 6000
    incident = call(server, "get_incident", incident=status["incidents"][0]["id"])
    assert incident["path"][-1] == incident["root"] == ROOTS["cable"]
    assert call(server, "diagnose_job", job=4096)["incidents"] == [incident]


def test_parts_may_be_named_loosely(server):
    part = call(server, "describe_part", part="gpu 4 on n0009")
    assert (part["name"], part["scored"]) == (ROOTS["gpu"], True)
    assert part["incidents"][0]["kind"] == "gpu_thermal"
    radius = call(server, "blast_radius", part="leaf-02 port 7")
    assert [each["job"]["name"] for each in radius["jobs"]] == ["job/4096"]


def test_log_text_is_kept_apart_and_said_once(server):
    changes = call(server, "recent_changes", minutes=15)["changes"]
    (timeout,) = [each for each in changes if each["kind"] == "event"]
    assert "Watchdog" in timeout["log_text"]
    assert not timeout["text"]


def test_fleet_reports(server):
    assert "job 4096" in call(server, "fleet_report", report="goodput", about="4096")["summary"]
    assert "kW" in call(server, "fleet_report", report="power")["summary"]


@pytest.mark.parametrize(
    ("tool", "arguments", "cause"),
    [
        ("diagnose_job", {"job": "'}) DETACH DELETE"}, "there is no job"),
        ("describe_part", {"part": "n0099"}, "its state is unknown"),
        ("describe_part", {"part": "spine"}, "is it one of switch/spine-01"),
        ("cluster_status", {"cluster": "misspelt"}, "there is no cluster"),
        ("recent_changes", {"minutes": -1}, "greater than 0"),
        ("run_action", {"action": "1"}, "lacks the act right"),
    ],
)
def test_a_mistake_is_explained(server, tool, arguments, cause):
    assert cause in call(server, tool, **arguments)


@pytest.mark.parametrize(("channel", "drained"), [("mcp", ["n1"]), ("assistant", [])])
def test_an_action_runs_only_where_the_policy_grants_it(
    database, cluster, tmp_path, channel, drained
):
    site = ActionSite(database, cluster, tmp_path, now=time.time() - 30)
    incident = site.fault("gpu/n1/0", exclude_hosts=["n1"])
    policy = [{"kinds": ["gpu_failure"], "channels": [channel]}]
    config = Config(cluster=cluster, actions=site.settings(policy=policy))
    reader, actor = (server_of(Views(database, cluster), config, right) for right in (False, True))
    assert call(reader, "propose_actions", incident=incident)["actions"] == []
    drain = call(actor, "propose_actions", incident=incident)["actions"][0]
    assert (drain["verb"], site.drained) == ("drain", [])
    assert call(reader, "propose_actions", incident=incident)["actions"][0] == drain
    outcome = call(actor, "run_action", action=drain["id"])
    assert site.drained == drained
    assert (outcome["state"] == "done") == bool(drained) != bool(outcome["blocked"])


def test_over_standard_input_and_output(troubled, cli_env):
    words = ["-m", "graphsvc", "mcp", "--cluster", troubled.cluster]
    command = StdioServerParameters(command=sys.executable, args=words, env=dict(os.environ))
    assert call(command, "diagnose_job", job="4107")["incidents"][0]["root"] == ROOTS["rank"]
