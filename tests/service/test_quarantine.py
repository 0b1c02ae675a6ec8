"""One odd record is refused or set aside, and every other goes on."""

import json
from contextlib import closing

import pytest

from graphsvc.cli.main import main
from graphsvc.ingest import storable
from graphsvc.ingest.collect.pushed import Push
from graphsvc.ingest.jobs.step_tables import step_table
from graphsvc.model.errors import DatabaseError, InputError, RejectedError
from graphsvc.model.records import EventRecord, PartRef, Records
from graphsvc.service.config import Pushes, Retention
from graphsvc.service.intake.inbox import Inbox
from graphsvc.service.snapshot import diagnose_paths
from graphsvc.service.stores.archive import Archive
from graphsvc.service.stores.sqlite import live_folder
from support.api import Api, app_of
from support.pushed_service import NOW, Pushed, logged, step
from support.web import page

LONG, LATIN = "x" * 9000, "caf\udce9"
TOO_LONG, NOT_UNICODE = "a name is longer than 1,000 bytes", "a name is not valid Unicode"


@pytest.fixture
def pushed(database, cluster, cli_env):
    return Pushed(database, cluster, live_folder(cluster))


def failing_on(database, patch, word, error):
    run = database.run

    def picky(text, parameters=None, **more):
        if word in repr(parameters):
            raise error
        return run(text, parameters, **more)

    patch.setattr(database, "run", picky)


def test_a_name_that_cannot_be_stored_is_refused_and_free_text_is_mended(pushed):
    with pushed:
        for job, cause in ((LONG, TOO_LONG), (LATIN, NOT_UNICODE)):
            with pytest.raises(InputError, match=cause):
                pushed.service.push("steps", step(job))
        report = pushed.tick(step() + step(LONG) + logged(LATIN))
        assert [job.id for job in report.jobs] == ["7"]
        assert pushed.stored("Event", "text") == ["caf\ufffd"]
        assert pushed.quarantined() == [("push/steps", TOO_LONG)]
        assert any(TOO_LONG in spot for spot in report.blind_spots)


def test_a_file_is_diagnosed_without_its_odd_records(database, cluster, tmp_path):
    (tmp_path / "steps.jsonl").write_bytes(step() + logged(LATIN) + step(LATIN))
    report = diagnose_paths([tmp_path], database, cluster=cluster).report
    assert [job.id for job in report.jobs] == ["7"]
    assert report.problems == [
        f"steps.jsonl: left out ranks of job caf\ufffd and 1 more: {NOT_UNICODE}"
    ]


def test_stores_that_hold_poison_from_an_earlier_version_heal(pushed):
    pushed.folder.mkdir(parents=True)
    with closing(Inbox(pushed.folder, Pushes())) as inbox:
        for body in (step(LONG), step(LATIN), b"no longer read", step()):
            inbox.put(Push("steps", NOW, body))
    with closing(Archive(pushed.folder, Retention())) as archive:
        event = EventRecord("job_warning", PartRef("job", "7"), NOW, text=LATIN)
        table = step_table(LONG, {"step": [1], "rank": [0], "time": [NOW]})
        archive.keep({"site": Records(events=[event], steps=[table])}, NOW)
    for _ in range(2):
        with pushed:
            assert [job.id for job in pushed.tick(step(number=2)).jobs] == ["7"]
            assert len(pushed.quarantined()) == 4
            assert pushed.service.registry.get_sample_value("graphsvc_waiting_push_bytes") == 0
    assert pushed.stored("Event", "text") == ["caf\ufffd"]


def test_what_neo4j_rejects_is_found_once_and_its_source_goes_on(
    database, cluster, tmp_path, monkeypatch
):
    monkeypatch.setattr(storable, "MAX_NAME_BYTES", 100_000)
    (watched := tmp_path / "steps.jsonl").write_bytes(step("6") + step(LONG) + step("8"))
    source = {"name": "site", "kind": "files", "paths": [watched]}
    with Pushed(database, cluster, tmp_path / "live", sources=[source]) as pushed:
        assert sorted(job.id for job in pushed.tick(step()).jobs) == ["6", "7", "8"]
        assert {source for source, _ in pushed.quarantined()} == {"site"}
        assert all("too large to index" in cause for _, cause in pushed.quarantined())
        failing_on(database, monkeypatch, LONG, DatabaseError("it was sent again"))
        watched.write_bytes(watched.read_bytes() + step(LONG, 2) + step("9"))
        assert sorted(job.id for job in pushed.tick().jobs) == ["6", "7", "8", "9"]


def test_an_outage_puts_nothing_in_quarantine(pushed, database):
    with pushed:
        with pytest.MonkeyPatch.context() as patch, pytest.raises(DatabaseError):
            failing_on(database, patch, "sound", DatabaseError("Neo4j cannot be reached"))
            pushed.tick(step() + logged("sound"))
        pushed.tick()
        assert (pushed.quarantined(), pushed.stored("Event", "text")) == ([], ["sound"])


def test_an_entry_is_counted_shown_and_tried_again(pushed, database, capsys):
    def counted():
        return pushed.service.registry.get_sample_value("graphsvc_quarantined_records")

    with pushed:
        api = Api(app_of(pushed.service))
        with pytest.MonkeyPatch.context() as patch:
            failing_on(database, patch, "poison", RejectedError("<b>refused</b>"))
            pushed.tick(step() + logged("before") + logged("poison") + logged("after"))
            assert pushed.stored("Event", "text") == ["after", "before"]
            (entry,) = api.ask("{ quarantine { id what cause count } }")["quarantine"]
            assert (entry["what"], entry["count"], counted()) == ("events of rank 7 0", 1, 1)
            assert "<b>refused</b>" in page(api, "/quarantine").text
            assert {"href": "/quarantine"} in page(api, "/").all("a")

            api.post("/quarantine", data={"entry": entry["id"], "decision": "retry"})
            assert "tries it again" in page(api, "/quarantine").text
            pushed.tick()
            assert main(["quarantine", "list", "--json"]) == 0
            (listed,) = json.loads(capsys.readouterr().out)
            assert (listed["id"], listed["count"], listed["retrying"]) == (entry["id"], 1, False)
    assert main(["quarantine", "retry"]) == 0
    with pushed:
        spots = pushed.tick().blind_spots
        assert pushed.stored("Event", "text") == ["after", "before", "poison"]
        assert (counted(), [spot for spot in spots if "quarantine" in spot]) == (0, [])

        api = Api(app_of(pushed.service))
        pushed.tick(step(number=2) + step(LONG))
        (entry,) = api.ask("mutation { retryQuarantined { id retrying } }")["retryQuarantined"]
        drop = "mutation($id: String!) { dropQuarantined(id: $id) }"
        assert entry["retrying"] and api.ask(drop, id=entry["id"]) and not counted()
        assert api.refusal(drop, id=entry["id"]).startswith("NOT_FOUND")


def test_a_job_whose_steps_are_set_aside_is_not_taken_for_hung(pushed):
    with pushed:
        pushed.tick(b"".join(step(number=n, time=NOW - 60 + n) for n in range(60)))
        table = step_table("7", {"step": [1], "rank": [0]})
        screen = pushed.service._intake._screening._screens["push/steps"]
        screen.hold(storable.Piece("steps", table), "it failed", 600)
        report = pushed.tick(step(number=960, time=NOW + 900), after=900)
        assert [job.state for job in report.jobs] == ["unknown"]
