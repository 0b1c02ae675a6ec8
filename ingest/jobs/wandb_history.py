"""A Weights & Biases run's history, as its API, its history artifact or a chart exports it."""

from __future__ import annotations

import io
import re
from typing import TYPE_CHECKING

from graphsvc.ingest.jobs.json_lines import json_rows
from graphsvc.ingest.jobs.tracked import Scalar, measures_of, parsed_scalars
from graphsvc.ingest.source import Document, Parsed, Source
from graphsvc.ingest.timestamps import from_epoch
from graphsvc.model.errors import InputError
from graphsvc.model.records import Problem

if TYPE_CHECKING:
    import pandas as pd

_RUN_FILE, _PARQUET = b":W&B", b"PAR1"
# `_step` counts the calls to log, unless the program passes a step of its own.
_STEPS = ("train/global_step", "trainer/global_step", "global_step", "_step", "Step")
_OWN_COLUMNS = re.compile(r"(?=.*\b_step\b)(?=.*\b_timestamp\b)|\"?Step\"?,.* - .*__MIN")


def _recognise(document: Document) -> bool:
    if document.start.startswith(_PARQUET):
        return b"_timestamp" in document.raw()[-(1 << 20) :]
    first_line = document.head.partition("\n")[0]
    return document.start.startswith(_RUN_FILE) or bool(_OWN_COLUMNS.match(first_line))


def _history(document: Document, problems: list[Problem]) -> pd.DataFrame:
    import pandas as pd

    if document.start.startswith(_PARQUET):
        return pd.read_parquet(io.BytesIO(document.raw()))
    if document.head.startswith("{"):
        return pd.DataFrame(row for _, row in json_rows(document, problems))
    history = pd.read_csv(io.BytesIO(document.utf8()), low_memory=False)
    if "_step" in history:
        return history
    # A chart calls each column "run - metric".
    if len({name.rpartition(" - ")[0] for name in history.columns[1:]}) > 1:
        raise ValueError("it holds several runs; export one")
    return history.rename(columns=lambda name: name.rpartition(" - ")[2])


def _parse(document: Document) -> Parsed:
    import pandas as pd

    file, problems = document.origin.file, list[Problem]()
    if document.start.startswith(_RUN_FILE):
        cause = "only W&B reads its .wandb files; docs/logs-and-steps.md shows how to export them"
        raise InputError(cause, file)
    try:
        history = _history(document, problems)
        step = next(name for name in _STEPS if name in history)
        tags = list(measures_of(history.columns) or history.columns)
        numbers = history.reindex(columns=list(dict.fromkeys((step, "_timestamp", *tags))))
        numbers = numbers.apply(pd.to_numeric, errors="coerce").dropna(subset=step)
        # A NaN that was logged is exported as a word, and one that was not as nothing.
        numbers = numbers.mask(history.reindex_like(numbers) == "NaN", float("inf"))
        scalars: list[Scalar] = [
            (int(row[step]), from_epoch(row["_timestamp"]), tag, row[tag])
            for row in numbers.sort_values("_timestamp", kind="stable").to_dict("records")
            for tag in tags
            if not pd.isna(row[tag])
        ]
    except (ValueError, TypeError, OverflowError, OSError, StopIteration) as error:
        cause = " ".join(str(error).split())[:200] or "it has no _step"
        raise InputError(f"not a W&B history that can be read: {cause}", file) from None
    parsed = parsed_scalars(SOURCE.format, scalars, document.origin)
    parsed.records.problems += problems
    return parsed


SOURCE = Source("wandb-history", _recognise, _parse)
