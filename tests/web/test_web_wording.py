import pytest

from graphsvc.service.views import Part, Series
from graphsvc.web.part_facts import part_facts
from graphsvc.web.part_page import _last_level
from graphsvc.web.wording import deed_text, quantity


@pytest.mark.parametrize(
    ("value", "unit", "worded"),
    [
        (7.99e-05, "s/s", "0.0799 ms/s"),
        (7.99e-05, "/s", "<0.001/s"),
        (0.97, "share", "97%"),
        (2.5e10, "B/s", "25 GB/s"),
        (81_920, "MiB", "80 GiB"),
        (2e-12, "ratio", "2.0 × 10⁻¹²"),
        (0, "ratio", "0"),
        (0x44, "mask", "power cap, heat"),
        (0, "code", "none"),
        (1, "flag", "yes"),
        (1980, "MHz", "1,980 MHz"),
        (None, "W", "no data"),
    ],
)
def test_a_level_has_its_unit_and_no_exponent(value, unit, worded):
    assert quantity(value, unit) == worded


@pytest.mark.parametrize(("gap", "silent_since"), [(1, None), (9, 1.0)])
def test_a_level_says_when_its_series_went_silent(gap, silent_since):
    values = [0.0, 0.0, *[None] * gap]
    series = Series("gpu/a/0", "last_xid", "", "code", "time", [*range(len(values))], values)
    assert _last_level(series) == (0.0, silent_since)


def test_a_parts_properties_are_words():
    stored = {"fabric": "infiniband", "gbps": 400.0, "tier": 1, "coarse": False, "from": 0}
    cable = Part("c", "link/a:1--b:1", "link", "", False, 0, None, None, stored | {"until": 60})
    assert dict(part_facts(cable)) == {
        "Fabric": "InfiniBand",
        "Speed": "400 Gb/s",
        "Tier": "1 (leaf to spine)",
        "Until": "1970-01-01 00:01:00 UTC",
    }


def test_a_history_words_the_kinds_of_a_verdict_and_not_a_persons_note():
    said = "link_errors on link/a:1--b:1 to gpu_thermal on gpu/a/0: not link_errors on it"
    worded = "Link errors on link/a:1--b:1 to GPU thermal on gpu/a/0: not link_errors on it"
    assert deed_text(said, "corrected") == worded
    assert deed_text(said, "noted") == said
