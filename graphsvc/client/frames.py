"""Rows as DataFrames. The columns are the same whether or not there are rows."""

from collections.abc import Sequence

import pandas as pd
from neo4j import RoutingControl
from neo4j.exceptions import DriverError, Neo4jError
from strawberry.utils.str_converters import to_camel_case

from graphsvc.graph.database import Database, Row

JOBS = "id title user status gpus state slowdown step_time_s expected_step_time_s since basis"
INCIDENTS = (
    "id summary root kind blame confidence since status jobs ranks path gpu_hours_lost"
    " action confirm"
)
WARNINGS = "root kind trend since text"
EVIDENCE = "part signal text"
ALTERNATIVES = "root confidence why_not"
FINDINGS = "part signal role score since until text"
ROOTS = "root count open kinds gpu_hours_lost last_seen"
EVENTS = "part time kind code count text"
DEPENDENTS = "job user attempt since until ranks"

_TIMES = ["since", "until", "time", "last_seen"]
_OPTIONAL_NUMBERS = ["slowdown", "step_time_s", "expected_step_time_s"]


def table(rows: Sequence[Row], columns: str) -> pd.DataFrame:
    names = columns.split()
    frame = pd.DataFrame(rows, columns=list(map(to_camel_case, names))).set_axis(names, axis=1)
    for name in frame.columns.intersection(_TIMES):
        frame[name] = pd.to_datetime(frame[name], utc=True)
    return frame.astype(dict.fromkeys(frame.columns.intersection(_OPTIONAL_NUMBERS), float))


def of_parts(rows: Sequence[Row], readings: Sequence[str]) -> pd.DataFrame:
    """The readings come before the facts, whose columns are those that any of the parts has."""
    frame = table(rows, "name anomaly_score").astype({"anomaly_score": float})
    for name in readings:
        frame[name] = pd.Series([row["readings"][to_camel_case(name)] for row in rows], dtype=float)
    frame["readings_at"] = pd.to_datetime([row["readings"]["at"] for row in rows], utc=True)
    facts = pd.DataFrame([row["properties"] for row in rows])
    return frame.join(facts.rename(columns={name: f"inventory_{name}" for name in frame}))


def of_cypher(database: Database, statement: str, parameters: Row) -> pd.DataFrame:
    """A node becomes a dictionary of its properties."""
    try:
        result = database.driver.execute_query(
            statement, parameters, RoutingControl.READ, database.address.database
        )
    except (Neo4jError, DriverError) as error:
        raise database.explain(error) from None
    return pd.DataFrame([record.data() for record in result.records], columns=result.keys)


def points(series: Row) -> pd.DataFrame:
    """One series. Its first column is `time`, or `step` or `elapsed` where it has no clock."""
    axis, times = series["axis"], series["times"]
    levels = {"value": series["values"], "peers_low": series["low"], "peers_high": series["high"]}
    frame = pd.DataFrame(levels, dtype=float)
    if axis == "time":
        times = pd.to_datetime(times, unit="s", utc=True).round("ms")
    frame.insert(0, axis, times)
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
    hosts = [rank_map["hosts"][index] if index >= 0 else None for index in rank_map["hostIndexes"]]
    levels = {rank_map["measure"]: rank_map["values"], "over_peers": rank_map["ratios"]}
    frame = pd.DataFrame(levels, dtype=float)
    frame.insert(0, "host", hosts)
    frame.insert(0, "rank", rank_map["ranks"])
    return frame
