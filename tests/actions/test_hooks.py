"""A site's own commands and webhooks, and their settings."""

import hashlib
import hmac
import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from graphsvc.actions.effects import Deadline, EffectError, plain, run
from graphsvc.model.errors import ConfigError
from graphsvc.service.config import load_config
from support.action_site import PERSON, UPLINK, approve_first, proposed


@pytest.fixture
def receiver():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            server.received.append((self.headers, body))
            self.send_response(server.status)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.received, server.status = [], 204
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def with_webhook(site, receiver):
    secret = site.folder / "secret"
    secret.write_text("the secret\n")
    url = f"http://127.0.0.1:{receiver.server_port}/private-path"
    hook = {"name": "ports", "kinds": ["link_errors"], "url": url, "secret_file": secret}
    return site.remediation(hooks=[hook])


def test_a_webhook_is_signed(site, receiver, with_webhook):
    action = approve_first(with_webhook, site.fault(UPLINK, "link_errors"))
    site.heal()
    with_webhook.resume(action.id, PERSON)
    for (headers, body), event in zip(receiver.received, ("apply", "undo"), strict=True):
        signed = f"{headers['X-Graphsvc-Timestamp']}.".encode() + body
        signature = hmac.new(b"the secret", signed, hashlib.sha256).hexdigest()
        assert headers["X-Graphsvc-Signature"] == f"sha256={signature}"
        assert headers["Idempotency-Key"] == f"{action.id}-{event}"
        assert json.loads(body).items() >= {"event": event, "switch": "leaf0", "port": "90"}.items()
    stored = json.dumps([each.to_json() for each in with_webhook.actions()])
    assert "private-path" not in stored
    assert "the secret" not in stored


@pytest.mark.parametrize(("status", "state"), [(403, "failed"), (502, "interrupted")])
def test_a_webhook_that_breaks_may_have_acted(site, receiver, with_webhook, status, state):
    receiver.status = status
    assert approve_first(with_webhook, site.fault(UPLINK, "link_errors")).state == state


def test_nothing_is_sent_unsigned(site, receiver, with_webhook):
    (site.folder / "secret").write_text("")
    assert approve_first(with_webhook, site.fault(UPLINK, "link_errors")).state == "failed"
    assert receiver.received == []


def test_arguments_meet_no_shell(site):
    words = ["$HOME; echo *", "a b", "`echo`"]
    remediation = site.remediation(hooks=[site.port_hook(command=site.recorder(*words, "{port}"))])
    approve_first(remediation, site.fault(UPLINK, "link_errors"))
    assert site.recorded == [[*words, "90"]]


@pytest.mark.parametrize("name", ["n1;echo", "n1,n2", "n[1-8]", "ALL", "-n", "a b", "a/../b", ""])
def test_a_name_with_a_second_meaning_is_refused(name):
    with pytest.raises(EffectError):
        plain(name)


def test_such_a_name_blocks_its_action(site):
    remediation = site.remediation(hooks=[site.port_hook(command=site.recorder("{root}"), undo=[])])
    action = approve_first(remediation, site.fault("switch/spine0;echo", "switch"), override=True)
    assert "more than one thing" in action.blocked
    assert site.recorded == []


def test_a_command_does_not_inherit_our_secrets(monkeypatch):
    monkeypatch.setenv("GRAPHSVC_TOKEN", "ours")
    show = "import os; print(os.environ.get('GRAPHSVC_TOKEN'))"
    assert run([sys.executable, "-c", show], Deadline(60)) == "None\n"


def test_a_process_without_the_hook_does_not_withdraw_its_proposal(site):
    incident = site.fault(UPLINK, "link_errors")
    (action,) = proposed(site.remediation(hooks=[site.port_hook()]), incident)
    assert "no hook called disable-port" in site.remediation().approve(action.id, PERSON).blocked


HOOK = '[[actions.hooks]]\nname = "a"\nkinds = ["pcie"]\n'


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('[actions]\ndry_run = "no"', "actions.dry_run: must be a valid boolean"),
        ("[actions]\ndryrun = false", "actions.dryrun: is not a setting"),
        ("[actions.budgets]\nfleet_share = nan", "actions.budgets.fleet_share"),
        ('[[actions.policy]]\nkinds = ["gpu"]', "'gpu' is not a kind of fault"),
        (HOOK, "either a command or a url"),
        (HOOK + 'url = "http://127.0.0.1/"', "needs a secret_file"),
        (HOOK + 'command = ["env", "/bin/bash", "-e", "-c", "x {host}"]', "never given to a shell"),
        (HOOK + 'command = ["{host}"]', "the program cannot be a placeholder"),
        (HOOK + 'command = ["x", "{node}"]', "{node} is not one of"),
        (HOOK.replace("pcie", "gc_pause") + 'command = ["x"]', "disruptive = false"),
        ((HOOK + 'command = ["x"]\n') * 2, "the same name"),
    ],
)
def test_a_mistake_in_the_settings_is_named(tmp_path, text, complaint):
    (tmp_path / "graphsvc.toml").write_text(text)
    with pytest.raises(ConfigError, match=complaint):
        load_config(tmp_path / "graphsvc.toml")
