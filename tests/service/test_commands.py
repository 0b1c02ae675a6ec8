import json
import re
import signal
import socket
import tarfile
import time

import pytest

from graphsvc.cli.main import main
from graphsvc.cli.serving.hosting import until_signalled
from graphsvc.service.config import Config, load_config, template
from graphsvc.service.live import LiveService
from support import ROOT
from support.components.daemons import eventually
from support.pushes import agent_report, stored_xids
from support.served import served


def refusal(capsys, *words):
    assert main(list(map(str, words))) == 2
    (line,) = capsys.readouterr().err.splitlines()
    return line


def test_init_writes_the_defaults_and_overwrites_nothing(tmp_path, capsys):
    path = tmp_path / "graphsvc.toml"
    assert main(["init", str(path)]) == 0
    assert load_config(path) == Config()
    assert "there already" in refusal(capsys, "init", path)


def test_every_example_in_the_template_loads_and_shows_the_default(tmp_path):
    (tmp_path / "all.toml").write_text(re.sub(r"^#(?=\S)", "", template(), flags=re.M))
    config = load_config(tmp_path / "all.toml")
    for key in ("cluster", "interval_s", "window_s", "server", "retention", "pushes"):
        assert getattr(config, key) == getattr(Config(), key)
    assert len({source.kind for source in config.sources}) == 8


def test_the_container_s_configuration_loads():
    assert [each.kind for each in load_config(ROOT / "docker/graphsvc.toml").sources] == [
        "prometheus"
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[server]\nprot = 1", "server.prot: is not a setting"),
        ('interval_s = "30s"', "interval_s: must be a valid number"),
        ('[[sources]]\nname = "a"\nkind = "prom"', "sources[1].kind: must be one of"),
        ('[[sources]]\nname = "a"\nkind = "prometheus"', "sources[1].url: is missing"),
        (
            '[[sources]]\nname="a"\nkind="prometheus"\nurl="http://u:hunter2@h"',
            "not hold a password",
        ),
        ("cluster = ", "not valid TOML"),
    ],
)
def test_a_mistake_in_the_configuration_names_its_key(tmp_path, capsys, text, cause):
    (tmp_path / "bad.toml").write_text(text)
    line = refusal(capsys, "serve", "--config", tmp_path / "bad.toml")
    assert cause in line
    assert "hunter2" not in line


@pytest.mark.parametrize("command", ["serve", "demo"])
def test_a_port_in_use_is_one_line(capsys, command):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"port {port} is in use" in refusal(capsys, command, "--port", port)


def test_serve_keeps_a_push_through_sigkill_and_ends_cleanly(cli_env, database, cluster, tmp_path):
    config = tmp_path / "graphsvc.toml"
    config.write_text(
        f'cluster = "{cluster}"\n[[sources]]\nname = "stuck"\nkind = "command"\n'
        'command = ["sleep", "20"]\ntimeout_s = 0.5\n'
    )
    with served(tmp_path / "first", "serve", "--config", config) as service:
        body = agent_report("n1", time.time(), ["kept"])
        assert service.http.post("/ingest/agent", content=body).status_code == 200
    with served(tmp_path / "second", "serve", "--config", config) as service:
        service.wait_until_ready()
        assert stored_xids(database, cluster) == ["kept"]
        assert 'graphsvc_source_up{source="stuck"} 0.0' in service.http.get("/metrics").text
        service.process.send_signal(signal.SIGTERM)
        assert service.process.wait(120) == 0
    lines = [json.loads(line) for line in service.output.splitlines()]
    assert {line["level"] for line in lines} <= {"info", "warning"}
    assert lines[-1]["message"] == "stopping"


def test_the_demo_finds_the_cable_and_resolves_and_comes_again(cli_env, tmp_path):
    with served(tmp_path / "log", "demo", "--gpus", 32, "--speed", 10_000, "--no-browser") as demo:
        cable = demo.wait_for(r"makes (link/\S+) lose packets")[1]
        demo.wait_for(rf"Cause +{re.escape(cable)}(?s:.*)GraphQL +{demo.url}/graphql")
        demo.wait_for(r"(?s)takes 2\.4 s a step.*resolved.*takes 1\.2 s a step.*lose packets")
        found = eventually(lambda: demo.query("{ incidents { nodes { root } } }"), "the incidents")
        assert {"root": cable} in found["incidents"]["nodes"]
        demo.process.send_signal(signal.SIGINT)
        assert demo.process.wait(120) == 0
    assert "simulated" in demo.output
    assert "Traceback" not in demo.output
    assert list((cli_env / "demo").iterdir()) == []


def test_a_backup_brings_back_the_pushes_that_were_waiting(
    cli_env, database, cluster, tmp_path, capsys, monkeypatch
):
    backup = tmp_path / "backup.tar"
    live = LiveService(Config(cluster=cluster), database)
    live.push("agent", agent_report("n1", time.time(), ["waiting"]))
    assert "is running" in refusal(capsys, "backup", backup)
    live.stop()
    assert main(["backup", str(backup)]) == 0
    assert "NOT the graph" in capsys.readouterr().out
    assert "--replace" in refusal(capsys, "restore", backup)
    (tmp_path / "cut.tar").write_bytes(backup.read_bytes()[:9000])
    assert "not a whole backup" in refusal(capsys, "restore", tmp_path / "cut.tar", "--replace")

    monkeypatch.setenv("GRAPHSVC_HOME", str(tmp_path / "elsewhere"))
    assert main(["restore", str(backup)]) == 0
    live = LiveService(Config(cluster=cluster), database)
    live.tick(time.time())
    live.stop()
    assert stored_xids(database, cluster) == ["waiting"]


def test_restore_writes_nothing_outside_its_own_folder(cli_env, tmp_path, capsys):
    with tarfile.open(tmp_path / "odd.tar", "w") as archive:
        archive.addfile(tarfile.TarInfo("live/../../outside"))
    assert "not a whole backup" in refusal(capsys, "restore", tmp_path / "odd.tar")
    assert list(cli_env.iterdir()) == []


def test_capture_names_the_jobs_that_it_knows(cli_env, tmp_path, capsys):
    assert "had no job 7" in refusal(capsys, "capture", "--job", 7, "--output", tmp_path / "saved")
    assert list(tmp_path.iterdir()) == []


def test_a_signal_lets_the_work_under_way_finish():
    done = []
    with until_signalled() as pause:
        pause(0)
        signal.raise_signal(signal.SIGTERM)
        done.append("under way")
        pause(600)
        done.append("next")
    assert done == ["under way"]
