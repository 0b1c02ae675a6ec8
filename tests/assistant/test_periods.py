from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from graphsvc.assistant.periods import take_period

NOW = datetime(2026, 9, 21, 14, 0, tzinfo=UTC).timestamp()


def minutes_ago(text, zone=UTC):
    period, _ = take_period(text, NOW, zone)
    return period and ((NOW - period.since) / 60, (NOW - period.until) / 60)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("in the last two hours", (120, 0)),
        ("past half hour", (30, 0)),
        ("over the last 90 min", (90, 0)),
        ("last 2h", (120, 0)),
        ("this week", (7 * 1440, 0)),
        ("20 minutes ago", (25, 15)),
        ("an hour ago", (65, 55)),
        ("since 13:30", (30, 0)),
        ("since 11pm", (15 * 60, 0)),
        ("between 12:00 and 13:00", (120, 60)),
        ("yesterday", (38 * 60, 14 * 60)),
        ("since yesterday", (38 * 60, 0)),
        ("yesterday at 3pm", (23 * 60 + 5, 23 * 60 - 5)),
        ("at 2026-09-21T13:00:00Z", (65, 55)),
        ("过去两小时", (120, 0)),
        ("最近二十五分钟", (25, 0)),
        ("近十分钟", (10, 0)),
        ("半个小时前", (35, 25)),
        ("下午1点半以来", (30, 0)),
        ("interruptions a day", None),
        ("is leaf-03:17 up", None),
        ("the 70B and 350M runs", None),
        ("GPU hours lost", None),
    ],
)
def test_periods(text, expected):
    assert minutes_ago(text) == expected


def test_clock_times_are_the_sites_unless_they_say_utc():
    shanghai = ZoneInfo("Asia/Shanghai")
    assert minutes_ago("since 21:00", shanghai) == (60, 0)
    assert minutes_ago("since 13:00 UTC", shanghai) == (60, 0)


def test_its_number_is_not_left_to_be_taken_for_a_job():
    assert "120" not in take_period("4096 in the last 120 minutes", NOW, UTC)[1]
