import re

import pytest
from graphql import (
    build_schema,
    find_breaking_changes,
    get_named_type,
    is_leaf_type,
    is_required_argument,
)

from graphsvc.api.schema import COMMITTED, schema
from graphsvc.api.types.part_kinds import PART_TYPES
from graphsvc.model import names
from graphsvc.model.records import Records
from graphsvc.model.times import iso
from graphsvc.service.views import Part
from support import ROOT
from support.live_cluster import JOB
from support.topology import Site, job, rails

TYPES = build_schema(str(schema))


def all_of(type_name, depth):
    """A selection of every field, so that each is seen to match what the views return."""
    chosen = []
    for name, field in TYPES.type_map[type_name].fields.items():
        inner = get_named_type(field.type)
        if is_leaf_type(inner):
            chosen.append(name)
        elif depth and not any(map(is_required_argument, field.args.values())):
            page = "(first: 2)" if "first" in field.args else ""
            if nested := all_of(inner.name, depth - 1):
                chosen.append(f"{name}{page} {{ {nested} }}")
    return " ".join(chosen)


def test_the_schema_keeps_its_promises_and_is_committed():
    committed = COMMITTED.read_text("utf-8")
    broken = find_breaking_changes(build_schema(committed), TYPES)
    assert not [change.description for change in broken], "these would break clients"
    assert committed == f"{schema}\n", "run: python -m graphsvc.api.schema"


def test_every_kind_of_part_has_one_type():
    for kind in names.LABELS:
        part = Part("c", f"{kind}/x", kind, "x", False, None, None, None, {})
        assert sum(each.is_type_of(part, None) for each in PART_TYPES) == 1, kind


def test_every_field_can_be_read(api, broken, incident):
    for field, arguments, depth in [
        ("overview", "", 2),
        ("clusters", "", 0),
        ("incident", f'(id: "{incident.id}")', 2),
        ("job", f'(id: "{JOB}")', 2),
        ("rankMap", f'(job: "{JOB}")', 0),
        ("diagnosis", f'(job: "{JOB}")', 2),
        ("diagnosis", f'(job: "{JOB}", at: {broken.now})', 2),
        ("changes", "(since: 0)", 0),
        ("search", '(text: "leaf")', 0),
        ("blastRadius", f'(part: "{incident.root}")', 2),
        ("route", f'(job: "{JOB}", fromRank: 0, toRank: 9)', 1),
    ]:
        selection = all_of(get_named_type(TYPES.query_type.fields[field].type).name, depth)
        assert api.ask(f"{{ {field}{arguments} {{ {selection} }} }}")[field], field
    for name in incident.path:
        kind = api.ask("query($n: String!) { part(name: $n) { __typename } }", n=name)["part"]
        own = f"... on {kind['__typename']} {{ {all_of(kind['__typename'], 1)} }}"
        assert api.ask(f'{{ part(name: "{name}") {{ {own} }} }}')["part"]["name"] == name


def test_the_overview_names_the_cable(api, broken):
    overview = api.ask(
        """{ overview { at sources { name healthy } incidents { blame status
          rootPart { __typename name anomalous } victims { job { id state } } } } }"""
    )["overview"]
    (incident,) = overview["incidents"]
    assert incident["rootPart"].pop("name") in broken.roots
    assert incident == {
        "blame": "hardware",
        "status": "open",
        "rootPart": {"__typename": "Link", "anomalous": True},
        "victims": [{"job": {"id": JOB, "state": "slow"}}],
    }
    assert overview["at"] == iso(broken.now)
    assert overview["sources"] == [{"name": "simulator", "healthy": True}]


def test_a_time_may_be_written_in_several_ways(api, incident):
    query = "query($at: Time) { incidents(at: $at) { totalCount } }"
    before, after = incident.since - 60, incident.since + 30
    assert api.ask(query, at=iso(before)) == {"incidents": {"totalCount": 0}}
    for at in (after, iso(after), iso(after)[:-1], iso(after - 7200).replace("Z", "-02:00")):
        assert api.ask(query, at=at) == {"incidents": {"totalCount": 1}}
    for at in ("yesterday", True, -1, 1e18, [1]):
        assert "a time is ISO 8601" in api.refusal(query, at=at)


def test_a_past_moment_is_diagnosed_as_it_was(api, incident):
    query = """query($job: String!, $at: Time) {
      diagnosis(job: $job, at: $at) { jobs { state } incidents { root } } }"""
    earlier = api.ask(query, job=JOB, at=incident.since - 60)["diagnosis"]
    assert earlier == {"jobs": [{"state": "healthy"}], "incidents": []}
    assert api.ask(query, job=JOB)["diagnosis"]["incidents"] == [{"root": incident.root}]


def test_cursors_walk_the_whole_list(api):
    query = """query($after: String) { parts(kind: gpu, first: 25, after: $after) {
      totalCount edges { cursor node { name } } pageInfo { hasNextPage endCursor } } }"""
    seen, info = [], {"hasNextPage": True, "endCursor": None}
    while info["hasNextPage"]:
        page = api.ask(query, after=info["endCursor"])["parts"]
        seen += [edge["node"]["name"] for edge in page["edges"]]
        info = page["pageInfo"]
    assert len(seen) == len(set(seen)) == page["totalCount"] == 64


def test_the_number_of_statements_does_not_grow_with_the_result(api, database):
    query = """query($first: Int!) { jobs(first: $first) { nodes { attempts { number }
      ranks(first: $first) { nodes { gpu { findings { text } incidents { id }
        host { name } neighbours { part { name devices { id } } } } } } } } }"""

    def statements(first):
        before = database.statements_run
        api.ask(query, first=first)
        return database.statements_run - before

    assert statements(1) == statements(100) == 10


def test_an_incident_is_acknowledged_silenced_and_annotated(api, broken, incident):
    marked = api.ask(
        """mutation($id: String!) {
          acknowledgeIncident(id: $id) { id }
          silenceIncident(id: $id, seconds: 600) { id }
          annotateIncident(id: $id, text: "cable ordered") {
            acknowledgedBy silencedUntil notes { by text } } }""",
        id=incident.id,
    )["annotateIncident"]
    assert (marked["acknowledgedBy"], marked["silencedUntil"]) == ("local", iso(broken.now + 600))
    assert marked["notes"][-1] == {"by": "local", "text": "cable ordered"}


@pytest.mark.parametrize(
    "text", ["<script>alert(1)</script>", "'}) DETACH DELETE n //", "ns/é $id"]
)
def test_a_job_of_another_cluster_is_only_text(api, database, cluster, text):
    Site(database, cluster).update(
        cables=rails(), slurm=Records(jobs=[job(text, facts={"user": text})])
    )
    query = """query($text: String!, $cluster: String) {
      search(text: $text, cluster: $cluster) { name }
      jobs(user: $text, cluster: $cluster) { totalCount }
      job(id: $text, cluster: $cluster) { id ranks { nodes { gpu { name } } } } }"""
    found = api.ask(query, text=text, cluster=cluster)
    assert (found["search"][0]["name"], found["jobs"]["totalCount"]) == (f"job/{text}", 1)
    assert (found["job"]["id"], len(found["job"]["ranks"]["nodes"])) == (text, 4)
    assert api.ask(query, text=text) == {"search": [], "jobs": {"totalCount": 0}, "job": None}


def test_the_manuals_examples_run(api, incident):
    examples = re.findall(r"```graphql\n(.*?)```", (ROOT / "docs/api.md").read_text("utf-8"), re.S)
    queries = [each for each in examples if not each.startswith("subscription")]
    assert len(queries) >= 5
    for query in queries:
        assert all(api.ask(query, id=incident.id, part=incident.root).values()), query


def test_incidents_are_found_by_root_and_parts_lead_to_what_they_hold(api, incident):
    by_root = "query($r: String) { incidents(root: $r, costliestFirst: true) { nodes { id } } }"
    assert api.ask(by_root, r=incident.root)["incidents"]["nodes"] == [{"id": incident.id}]
    assert api.ask(by_root, r="gpu/n0001/0")["incidents"]["nodes"] == []
    (worst,) = api.ask(
        """{ parts(kind: port, orderBy: link_errors, first: 1) { nodes { name ... on Port {
          cables { name ends { name } } switch { ports { name } } } } } }"""
    )["parts"]["nodes"]
    (cable,), own = worst["cables"], {"name": worst["name"]}
    assert cable["name"] == incident.root and len(cable["ends"]) == 2
    assert own in cable["ends"] and own in worst["switch"]["ports"]
    wrong = api.refusal("{ parts(kind: rack, orderBy: power_w) { totalCount } }")
    assert wrong.startswith("BAD_INPUT") and "gpu_power_w" in wrong
