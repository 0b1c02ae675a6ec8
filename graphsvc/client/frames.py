"""Rows as DataFrames. The columns are the same whether or not there are rows."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from graphsvc.graph.database import Row

JOBS = "id title user status gpus state slowdown step_time_s expected_step_time_s since basis"
INCIDENTS = (
    "id summary root kind blame confidence since status jobs ranks path gpu_hours_lost"
    " action confirm"
)
WARNINGS = "root kind trend since text"
EVIDENCE = "part signal text"
ALTERNATIVES = "root confidence why_not"
FINDINGS = "part signal role kind score since until text"

_TIMES = ["since", "until"]


def table(rows: Sequence[Row], columns: str) -> pd.DataFrame:
    frame = pd.DataFrame(rows, columns=columns.split())
    for name in frame.columns.intersection(_TIMES):
        frame[name] = moments(frame[name])
    return frame


def moments(seconds: Any) -> "pd.Series[pd.Timestamp]":
    return pd.to_datetime(pd.Series(seconds, dtype=float), unit="s", utc=True).dt.round("ms")


def points(series: Row) -> pd.DataFrame:
    """One series. Its first column is `time`, or `step` or `elapsed` where it has no clock."""
    axis, times = series["axis"], series["times"]
    levels = {"value": series["values"], "peers_low": series["low"], "peers_high": series["high"]}
    frame = pd.DataFrame(levels, dtype=float)
    frame.insert(0, axis, moments(times) if axis == "time" else times)
    return frame


def of_series(series: Sequence[Row]) -> pd.DataFrame:
    labels = ["part", "signal", "unit"]
    empty = {"axis": "time", "times": [], "values": [], "low": [], "high": []}
    each = series or [empty | dict.fromkeys(labels, "")]
    frame = pd.concat(
        [points(one).assign(**{name: one[name] for name in labels}) for one in each],
        ignore_index=True,
    )
    return frame[[*labels, *frame.columns.drop(labels)]]


def of_ranks(rank_map: Row) -> pd.DataFrame:
    hosts = [rank_map["hosts"][index] if index >= 0 else None for index in rank_map["host_indexes"]]
    levels = {rank_map["measure"]: rank_map["values"], "over_peers": rank_map["ratios"]}
    frame = pd.DataFrame(levels, dtype=float)
    frame.insert(0, "host", hosts)
    frame.insert(0, "rank", rank_map["ranks"])
    return frame
