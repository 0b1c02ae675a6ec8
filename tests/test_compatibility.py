"""What has been released keeps working. The probe's half is in `integration/torch`."""

import pytest
from graphql import build_schema, find_breaking_changes

from graphsvc.api.schema import schema
from support import surface


@pytest.mark.parametrize(
    "listing",
    [surface.commands, surface.config, surface.routes, surface.mcp, surface.graph, surface.python],
)
def test_the_released_surface_is_still_there(listing):
    released = surface.released(listing)
    assert released
    assert surface.breaks(released, dict(listing())) == []


def test_the_released_graphql_schema_is_still_served():
    released = build_schema((surface.RELEASED / "schema.graphql").read_text("utf-8"))
    broken = find_breaking_changes(released, build_schema(str(schema)))
    assert [change.description for change in broken] == []


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        ({"ask": ["question", "--json", "--more"], "hosts": ["--new!"]}, []),
        ({}, ["ask is gone"]),
        ({"ask": ["question!"]}, ["ask lost --json"]),
        ({"ask": ["question!", "--json!"]}, ["ask needs --json!"]),
        ({"ask": ["question!", "--json", "--more!"]}, ["ask needs --more!"]),
    ],
)
def test_only_losses_and_new_demands_are_breaks(new, expected):
    assert surface.breaks({"ask": ["question!", "--json"]}, new) == expected
