"""One cluster, asked through the GraphQL schema whether it is a service's or a folder's."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias

import pandas as pd
from strawberry.utils.str_converters import to_camel_case

from graphsvc.client import frames
from graphsvc.client.transports import InProcess, OverHttp
from graphsvc.graph.clusters import list_clusters
from graphsvc.graph.connection import connect, starting
from graphsvc.graph.database import Database, Row
from graphsvc.ingest.timestamps import parse_timezone
from graphsvc.model.errors import (
    ConfigError,
    DatabaseError,
    GraphsvcError,
    InputError,
    LimitError,
    NotFoundError,
)
from graphsvc.model.readings import READINGS
from graphsvc.service.paging import LARGEST_PAGE
from graphsvc.service.snapshot import diagnose_paths
from graphsvc.service.views import Views

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Moment: TypeAlias = datetime | str | float | None  # text is ISO 8601; without a zone, UTC

_ERRORS: dict[str, type[GraphsvcError]] = {
    "NOT_FOUND": NotFoundError,
    "BAD_INPUT": InputError,
    "BAD_QUERY": InputError,
    "LIMIT_EXCEEDED": LimitError,
    "UNAVAILABLE": DatabaseError,
}
_ARGUMENT_TYPES = {
    "cluster": "String",
    "id": "String!",
    "name": "String!",
    "job": "String!",
    "measure": "String",
    "status": "IncidentStatus",
    "first": "Int!",
    "after": "String",
    "part": "String!",
    "kind": "String",
    "since": "Time",
    "until": "Time",
    "orderBy": "ReadingName",
    "ascending": "Boolean!",
    "within": "String",
    "allocated": "Boolean",
}
_TYPES_IN = {"parts": {"kind": "PartKind"}, "dependents": {"since": "Time!"}}
_PARTS_A_PAGE = 500  # with their readings and facts, they stay within the limit on values
_SERIES = "part signal title unit axis times values low high"


class Client:
    """Make one with `from_folder` or `from_url`. Parts go by their full names: `gpu/n012/3`."""

    def __init__(
        self,
        transport: InProcess | OverHttp,
        cluster: str | None,
        database: Database | None,
        cleanup: ExitStack,
    ) -> None:
        self._transport, self._database = transport, database
        asked = "query($cluster: String) { overview(cluster: $cluster) { cluster } }"
        self.cluster: str = self.graphql(asked, cluster=cluster)["overview"]["cluster"]
        self._cleanup = cleanup.pop_all()

    @classmethod
    def from_folder(
        cls, *paths: str | Path, cluster: str | None = None, timezone: str = "UTC"
    ) -> Self:
        """Diagnoses folders, archives or files, as `graphsvc diagnose` does."""
        zone = parse_timezone(timezone)
        with ExitStack() as cleanup:
            pending = cleanup.enter_context(starting())
            files = [Path(path).expanduser() for path in paths]
            read = diagnose_paths(files, pending.wait, cluster=cluster, timezone=zone)
            views = Views(pending.wait(), read.report.cluster, flow=read.flow)
            transport = cleanup.enter_context(closing(InProcess(views)))
            return cls(transport, views.cluster, views.database, cleanup)

    @classmethod
    def from_url(cls, url: str, *, token: str | None = None, cluster: str | None = None) -> Self:
        """A running service. By default, with the token in GRAPHSVC_TOKEN, and its live cluster."""
        token = os.environ.get("GRAPHSVC_TOKEN", "") if token is None else token
        with ExitStack() as cleanup:
            transport = cleanup.enter_context(closing(OverHttp(url, token.strip())))
            return cls(transport, cluster, None, cleanup)

    def close(self) -> None:
        self._cleanup.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def jobs(self, on: str | None = None) -> pd.DataFrame:
        """The largest first. `on` keeps those that now depend on a part."""
        if on is not None:
            fields = f"jobs {{ job {{ {_selection(frames.JOBS)} }} }}"
            exposed = self._ask("blastRadius", fields, part=on)["jobs"]
            return frames.table([each["job"] for each in exposed], frames.JOBS)
        return frames.table(self._pages("jobs", frames.JOBS), frames.JOBS)

    def incidents(self, status: Literal["open", "resolved"] | None = "open") -> pd.DataFrame:
        """The most costly first. None gives them all."""
        rows = self._pages("incidents", frames.INCIDENTS, status=status)
        rows.sort(key=lambda row: -row["gpuHoursLost"])
        return frames.table(rows, frames.INCIDENTS)

    def incidents_by_root(self, since: Moment = None, until: Moment = None) -> pd.DataFrame:
        """The parts that were blamed, the most costly first."""
        return frames.table(self._list("incidentsByRoot", frames.ROOTS, since, until), frames.ROOTS)

    def parts(
        self,
        kind: str,
        *,
        order_by: str | None = None,
        ascending: bool = False,
        within: str | None = None,
        allocated: bool | None = None,
        first: int | None = None,
    ) -> pd.DataFrame:
        """With their readings and facts. `within` is what holds them, or a job that uses them."""
        readings = list(READINGS.get(kind, ()))
        fields = f"name anomalyScore properties readings {{ at {_selection(' '.join(readings))} }}"
        asked = {"orderBy": order_by, "ascending": ascending, "within": within}
        size = _PARTS_A_PAGE if first is None else min(first, _PARTS_A_PAGE)
        nodes = self._nodes("parts", fields, size, kind=kind, allocated=allocated, **asked)
        return frames.of_parts(list(islice(nodes, first)), readings)

    def dependents(self, part: str, since: Moment, until: Moment = None) -> pd.DataFrame:
        """The attempts of jobs that ran on a part, or sent traffic across it, in a period."""
        period = {"since": _time(since), "until": _time(until)}
        fields = "job { id user } attempt since until ranks"
        rows = self._ask("dependents", fields, part=part, **period)
        flat = [row | {"job": row["job"]["id"], "user": row["job"]["user"]} for row in rows]
        return frames.table(flat, frames.DEPENDENTS)

    def events(
        self, kind: str | None = None, since: Moment = None, until: Moment = None
    ) -> pd.DataFrame:
        """The newest thousand that logs and agents reported, such as those of the kind `xid`."""
        rows = self._list("events", frames.EVENTS, since, until, kind=kind)
        return frames.table(rows, frames.EVENTS)

    def warnings(self) -> pd.DataFrame:
        """The parts that look bad and harm no job yet."""
        return self._table("overview", "warnings", frames.WARNINGS)

    def blind_spots(self) -> list[str]:
        return list(self._ask("overview", "blindSpots")["blindSpots"])

    def evidence(self, incident: str) -> pd.DataFrame:
        return self._table("incident", "evidence", frames.EVIDENCE, id=incident)

    def alternatives(self, incident: str) -> pd.DataFrame:
        """What was ruled out, and why."""
        return self._table("incident", "alternatives", frames.ALTERNATIVES, id=incident)

    def findings(self, part: str) -> pd.DataFrame:
        """A part's newest anomalies."""
        return self._table("part", "findings", frames.FINDINGS, name=part)

    def ranks(self, job: str | int, measure: str | None = None) -> pd.DataFrame:
        """Each rank's recent level, and that over the median of its pipeline stage."""
        return frames.of_ranks(self._rank_map(job, measure))

    def series(self, part: str, signals: Sequence[str] | None = None) -> pd.DataFrame:
        """One row a sample. Counters are rates; a cable has the signals of its two ends."""
        return frames.of_series(self._series(part, signals))

    def incident_series(
        self, incident: str, part: str | None = None, signals: Sequence[str] | None = None
    ) -> pd.DataFrame:
        """Those kept as its evidence or, with a part or signals, their samples around its time."""
        if part is None and signals is None:
            kept = self._ask("incident", f"series {{ {_SERIES} }}", id=incident)
            return frames.of_series(kept["series"])
        query = f"""query($id: String!, $cluster: String, $part: String, $signals: [String!]) {{
          incident(id: $id, cluster: $cluster) {{
            partSeries(part: $part, signals: $signals) {{ {_SERIES} }}
          }}
        }}"""
        found = self.graphql(query, id=incident, cluster=self.cluster, part=part, signals=signals)
        return frames.of_series(self._found(found["incident"], "incident", incident)["partSeries"])

    def graphql(self, query: str, /, **variables: Any) -> dict[str, Any]:
        answer = self._transport.execute(query, variables)
        for error in answer.get("errors") or ():
            code = error.get("extensions", {}).get("code")
            raise _ERRORS.get(code, GraphsvcError)(error["message"])
        return dict(answer["data"])

    def cypher(self, statement: str, /, **parameters: Any) -> pd.DataFrame:
        """Reads only. `$cluster` is set. Of a service, it needs access to that service's Neo4j."""
        if self._database is None:
            database = self._cleanup.enter_context(connect())
            if all(each.name != self.cluster for each in list_clusters(database)):
                raise ConfigError(
                    f"Neo4j at {database.address.uri} has no cluster {self.cluster!r}; "
                    "set GRAPHSVC_NEO4J_URI and _PASSWORD to the service's"
                )
            self._database = database
        return frames.of_cypher(self._database, statement, {"cluster": self.cluster, **parameters})

    def draw_path(self, incident: str) -> "Figure":
        """From a harmed job to the root."""
        from graphsvc.client import drawing

        found = self._ask("incident", "path summary", id=incident)
        return drawing.path(found["path"], found["summary"])

    def draw_evidence(self, incident: str) -> "Figure":
        """The job's pace above the culprit's signals, with the onset marked."""
        from graphsvc.client import drawing

        found = self._ask("incident", f"since series {{ {_SERIES} }}", id=incident)
        return drawing.signals(found["series"], f"incident {incident}", found["since"])

    def draw_signals(self, part: str, signals: Sequence[str] | None = None) -> "Figure":
        from graphsvc.client import drawing

        return drawing.signals(self._series(part, signals), part)

    def draw_ranks(self, job: str | int, measure: str | None = None) -> "Figure":
        from graphsvc.client import drawing

        return drawing.ranks(self._rank_map(job, measure), str(job))

    def _rank_map(self, job: str | int, measure: str | None) -> Row:
        fields = "measure title unit hosts ranks hostIndexes values ratios"
        return dict(self._ask("rankMap", fields, job=str(job), measure=measure))

    def _series(self, part: str, signals: Sequence[str] | None) -> list[Row]:
        query = f"""query($name: String!, $cluster: String, $signals: [String!]) {{
          part(name: $name, cluster: $cluster) {{ series(signals: $signals) {{ {_SERIES} }} }}
        }}"""
        found = self.graphql(query, name=part, cluster=self.cluster, signals=signals)["part"]
        return list(self._found(found, "part", part)["series"])

    def _table(self, field: str, listed: str, columns: str, **arguments: Any) -> pd.DataFrame:
        rows = self._ask(field, f"{listed} {{ {_selection(columns)} }}", **arguments)[listed]
        return frames.table(rows, columns)

    def _pages(self, field: str, columns: str, **arguments: Any) -> list[Row]:
        return list(self._nodes(field, _selection(columns), LARGEST_PAGE, **arguments))

    def _list(self, field: str, columns: str, since: Moment, until: Moment, **more: Any) -> Any:
        period = {"since": _time(since), "until": _time(until)}
        return self._ask(field, _selection(columns), **period, **more, first=LARGEST_PAGE)

    def _nodes(self, field: str, fields: str, size: int, **arguments: Any) -> Iterator[Row]:
        selection = f"nodes {{ {fields} }} pageInfo {{ hasNextPage endCursor }}"
        after = None
        while True:
            page: Row = self._ask(field, selection, **arguments, first=size, after=after)
            yield from page["nodes"]
            if not page["pageInfo"]["hasNextPage"]:
                return
            after = page["pageInfo"]["endCursor"]

    def _ask(self, field: str, selection: str, **arguments: Any) -> Any:
        arguments["cluster"] = self.cluster
        types = _ARGUMENT_TYPES | _TYPES_IN.get(field, {})
        declared = ", ".join(f"${name}: {types[name]}" for name in arguments)
        given = ", ".join(f"{name}: ${name}" for name in arguments)
        query = f"query({declared}) {{ {field}({given}) {{ {selection} }} }}"
        key = next(iter(arguments.values()))
        return self._found(self.graphql(query, **arguments)[field], field, key)

    def _found(self, found: Row | None, kind: str, key: str) -> Row:
        if found is None:
            raise NotFoundError(f"there is no {kind} {key!r} in {self.cluster}")
        return found


def _time(moment: Moment) -> str | float | None:
    return moment.isoformat() if isinstance(moment, datetime) else moment


def _selection(columns: str) -> str:
    return " ".join(map(to_camel_case, columns.split()))
