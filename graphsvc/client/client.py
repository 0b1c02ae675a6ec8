"""One cluster, read from a folder."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from graphsvc.client import frames
from graphsvc.graph.connection import starting
from graphsvc.ingest.timestamps import parse_timezone
from graphsvc.service.snapshot import diagnose_paths
from graphsvc.service.views import Views

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def _rows(items: Iterable[Any]) -> list[dict[str, Any]]:
    return [asdict(each) for each in items]


class Client:
    def __init__(self, views: Views, cleanup: ExitStack) -> None:
        self.views, self.cluster, self._cleanup = views, views.cluster, cleanup

    @classmethod
    def from_folder(
        cls, *paths: str | Path, cluster: str | None = None, timezone: str = "UTC"
    ) -> Self:
        with ExitStack() as cleanup:
            pending = cleanup.enter_context(starting())
            zone = parse_timezone(timezone)
            read = diagnose_paths(paths, pending.wait, cluster=cluster, timezone=zone)
            views = Views(pending.wait(), read.report.cluster, flow=read.flow)
            return cls(views, cleanup.pop_all())

    def close(self) -> None:
        self._cleanup.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def jobs(self) -> pd.DataFrame:
        return frames.table(_rows(self.views.jobs(first=1000).items), frames.JOBS)

    def incidents(self) -> pd.DataFrame:
        return frames.table(_rows(self.views.overview().incidents), frames.INCIDENTS)

    def warnings(self) -> pd.DataFrame:
        return frames.table(_rows(self.views.overview().warnings), frames.WARNINGS)

    def evidence(self, incident: str) -> pd.DataFrame:
        return frames.table(_rows(self.views.incident(incident).evidence), frames.EVIDENCE)

    def findings(self, part: str) -> pd.DataFrame:
        return frames.table(_rows(self.views.findings([part])[part]), frames.FINDINGS)

    def ranks(self, job: str, measure: str | None = None) -> pd.DataFrame:
        return frames.of_ranks(asdict(self.views.rank_map(job, measure)))

    def series(self, part: str, signals: Sequence[str] | None = None) -> pd.DataFrame:
        return frames.of_series(_rows(self.views.series(part, signals)))

    def cypher(self, statement: str, /, **parameters: Any) -> pd.DataFrame:
        parameters = {"cluster": self.cluster, **parameters}
        return pd.DataFrame(self.views.database.run(statement, parameters))

    def draw_path(self, incident: str) -> "Figure":
        from graphsvc.client import drawing

        found = self.views.incident(incident)
        return drawing.path(found.path, found.summary)

    def draw_evidence(self, incident: str) -> "Figure":
        from graphsvc.client import drawing

        series = _rows(self.views.evidence_series([incident])[incident])
        return drawing.signals(series, self.views.incident(incident).since)

    def draw_signals(self, part: str, signals: Sequence[str] | None = None) -> "Figure":
        from graphsvc.client import drawing

        return drawing.signals(_rows(self.views.series(part, signals)))

    def draw_ranks(self, job: str, measure: str | None = None) -> "Figure":
        from graphsvc.client import drawing

        return drawing.ranks(asdict(self.views.rank_map(job, measure)))
