import pytest

from support.action_site import PERSON, ActionSite, proposed
from support.api import Api, app_of
from support.web import Html, page, pushed_cluster

BROWSER = {"Origin": "http://127.0.0.1:8400"}


class Desk:
    """An incident's page, whose buttons are pressed as they were when it was last loaded."""

    def __init__(self, service, site):
        self.service, self.site, self.web = service, site, Api(app_of(service))
        self.restart()
        incident = site.fault("gpu/n1/0")
        self.drain, self.requeue = (each.id for each in proposed(service.remediation, incident))
        self.address = f"/incidents/{incident}"

    def restart(self, **settings):
        self.service.remediation = self.site.remediation(**settings)

    def load(self, address=None):
        self.shown = page(self.web, address or self.address)
        return self.shown.text

    def press(self, value, action=None):
        for tag, attributes in self.shown.elements:
            if tag == "form":
                target, form = attributes["action"], {}
            elif tag == "input" and attributes.get("type") == "hidden":
                form[attributes["name"]] = attributes["value"]
            elif attributes.get("value") == value and action in (None, form.get("action")):
                form[attributes["name"]] = value
                answer = self.web.post(target, data=form, headers=BROWSER, follow_redirects=True)
                self.shown = Html(answer.text)
                return self.shown.text
        raise AssertionError(f"no button {value} in: {self.shown.text}")


@pytest.fixture
def desk(database, cluster, tmp_path):
    with pushed_cluster(database, cluster, tmp_path / "data") as service:
        yield Desk(service, ActionSite(database, cluster, tmp_path))


def test_a_page_from_a_dry_run_never_acts_for_real(desk):
    def after_a_restart(button, decision):
        desk.restart(dry_run=True)
        assert button in desk.load()
        desk.restart()
        return desk.press(decision, desk.drain)

    assert "what was approved has changed" in after_a_restart("Approve dry run", "approve")
    termless = {"action": desk.drain, "decision": "approve"}
    assert desk.web.post(f"{desk.address}/actions", data=termless, headers=BROWSER).is_client_error
    assert desk.site.drained == []
    desk.press("approve", desk.drain)
    desk.site.heal()
    assert "has changed" in after_a_restart("Return to service (dry run)", "resume")
    assert desk.site.drained == ["n1"]
    desk.web.post(f"{desk.address}/actions", data={"action": desk.drain, "decision": "resume"})
    assert desk.site.drained == []


def test_the_breaker_shows_everywhere_and_stops_a_return_to_service(desk):
    assert "Blast radius: No new job starts on n1" in desk.load()
    desk.press("approve", desk.drain)
    assert "rejected by local" in desk.press("reject", desk.requeue)
    assert "Not run: incident" in desk.press("resume")
    desk.site.heal()
    assert "Not run" not in desk.load()
    desk.press("true")
    assert "Not run: the breaker is tripped" in desk.press("resume")
    assert desk.site.drained == ["n1"]
    for address in ("/", "/hosts", "/actions"):
        assert "The breaker tripped" in desk.load(address)

    remediation = desk.service.remediation
    remediation.reset_breaker(PERSON)
    desk.site.tick()
    remediation.trip_breaker(PERSON, "a storm")
    assert "has tripped again: a storm" in desk.press("false")
    desk.load("/actions")
    shown = desk.press("false")
    assert "The breaker tripped" not in shown and "Not run" not in shown
    assert "No action is waiting" in desk.press("approve") and desk.site.drained == []


def test_a_failed_drain_can_be_tried_again(desk):
    desk.site.set_slurm(refusal="Invalid user id")
    desk.load()
    assert "Invalid user id" in desk.press("approve", desk.drain)
    desk.site.set_slurm(refusal="")
    assert "Try again" not in desk.press("retry", desk.drain)
    waiting = desk.service.remediation.actions(states=["proposed"])
    desk.press("approve", next(each.id for each in waiting if each.verb == "drain"))
    assert desk.site.drained == ["n1"]
