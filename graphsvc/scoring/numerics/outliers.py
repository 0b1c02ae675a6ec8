"""The steps at which one rank's numbers were wild while its peers' were not.

Peers hold the same weights and differ only in their batch and their hardware. A batch moves from
rank to rank and shows in the loss. A faulty GPU stays where it is.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from graphsvc.model.findings import Event
from graphsvc.scoring.numerics.grid import Grid, logarithm
from graphsvc.scoring.numerics.probe import by_rank
from graphsvc.scoring.stats.shifts import MAD_TO_SIGMA, Floats, median, quantile

# Times the peers' value: to be an outlier at all, and to be more than a batch could do.
RATIOS = {
    "activation_max": (2.5, 4.0),
    "activation_mean": (2.0, 4.0),
    "loss": (2.0, 1000.0),
    "grad_norm": (4.0, 8.0),
}
MIN_SIGMAS = 8.0
WILD_SIGMAS = 20.0
TAIL_MARGIN = 1.75  # on a log scale, over the worst that the other ranks ever showed
HEAVY_TAIL_MARGIN = 1000.0  # times that worst, if it is itself more than a batch could do
MAX_OVERFLOW_SHARE = 0.02  # of the steps

_COLUMNS = {"row": int, "column": int, "signal": str, "value": float, "peers": float, "wild": bool}


def most_suspects(peers: int) -> int:
    """How many ranks of a group may be faulty together; the others show what is normal."""
    return min(max(peers // 4, 1), 3)


def find_outliers(grid: Grid, events: Sequence[Event]) -> pd.DataFrame:
    """One row for each rank and step that stands out, with its most telling signal.

    `wild` marks what no ordinary batch explains, `batch` an outlier that came with a high but
    finite loss, and `overflow` a gradient that loss scaling may have pushed out of range.
    """
    parts = [_reported(grid, events)]
    for name in RATIOS:
        if name in grid.by_rank:
            for group in grid.peer_groups:
                found = _in_group(name, grid.by_rank[name][:, group])
                parts.append(found.assign(column=group[found["column"]]))
    found = pd.concat([part.astype(_COLUMNS) for part in parts], ignore_index=True)
    gradient, infinite = found["signal"] == "grad_norm", np.isinf(found["value"])
    found["forward"] = ~gradient & (found["signal"] != "backward")
    scaled = grid.scaled | _seems_scaled(grid, found[infinite])
    found["overflow"] = ~found["forward"] & infinite & scaled[found["row"]]
    found["wild"] &= ~found["overflow"] | _had_headroom(grid)[found["row"]]

    cell = [found["row"], found["column"]]
    high_loss = ((found["signal"] == "loss") & ~found["wild"]).groupby(cell).transform("any")
    wild_activation = (found["wild"] & found["forward"]).groupby(cell).transform("any")
    found["batch"] = high_loss & ~wild_activation
    found = found[~found["batch"] | (found["signal"] == "loss")]
    found = found.sort_values(["wild", "forward"], ascending=False, kind="stable")
    found = found.drop_duplicates(["row", "column"])
    return _at_source(grid, found).sort_values("row", kind="stable")


def _in_group(name: str, values: Floats) -> pd.DataFrame:
    logs = logarithm(values)
    peers = median(logs, 1)
    excess = logs - peers[:, None]
    excess -= median(excess, 0)  # a rank that is always higher is doing other work
    sigma = MAD_TO_SIGMA * np.nan_to_num(quantile(median(np.abs(excess), 0)))
    outlier, wild = np.log(RATIOS[name])
    worst = np.sort(np.fmax.reduce(excess, axis=0, initial=0.0))[::-1]
    usual_worst = worst[min(most_suspects(len(worst)), len(worst) - 1)]

    infinite = np.isinf(values)
    bad = infinite | (excess > max(outlier, MIN_SIGMAS * sigma))
    bad &= (2 * bad.sum(1) <= (~np.isnan(values)).sum(1))[:, None]
    rows, columns = np.nonzero(bad)
    tail = TAIL_MARGIN * usual_worst
    if usual_worst > wild:
        tail = max(tail, usual_worst + np.log(HEAVY_TAIL_MARGIN))
    beyond_tail = excess[rows, columns] > max(wild, WILD_SIGMAS * sigma, tail)
    return pd.DataFrame(
        {
            "row": rows,
            "column": columns,
            "signal": name,
            "value": values[rows, columns],
            "peers": np.exp(peers[rows]),
            "wild": infinite[rows, columns] | beyond_tail,
        }
    )


def _reported(grid: Grid, events: Sequence[Event]) -> pd.DataFrame:
    """What the probe saw inside the model. A large finite value is normal in some models."""
    row_of = {step: row for row, step in enumerate(grid.steps.tolist())}
    column_of = {rank: column for column, rank in enumerate(grid.ranks.tolist())}
    records = [
        (
            row_of[event.step],
            column_of[rank],
            "backward" if event.facts.get("phase") == "backward" else "forward",
            event.facts.get("magnitude", np.inf),
            np.nan,
            "magnitude" not in event.facts,
        )
        for rank, seen in by_rank(events, "bad_numbers").items()
        for event in seen
        if rank in column_of and event.step in row_of
    ]
    found = pd.DataFrame(records, columns=list(_COLUMNS))
    found["value"] = pd.to_numeric(found["value"], errors="coerce")
    return found[2 * found.groupby("row")["column"].transform("nunique") <= len(grid.ranks)]


def _seems_scaled(grid: Grid, infinite: pd.DataFrame) -> bool:
    """Where no loss scale is logged: rare infinities that change rank are a scaler at work."""
    sources = infinite.groupby("row")["column"].min()
    rare = len(sources) <= MAX_OVERFLOW_SHARE * len(grid.steps)
    return "loss_scale" not in grid.by_job and rare and sources.nunique() > 1


def _had_headroom(grid: Grid) -> np.ndarray:
    """The steps whose loss scale was far below one that the job had lately run at.

    The scaler raises its scale until something overflows, so overflow at the top is its routine.
    """
    if "loss_scale" not in grid.by_job:
        return np.zeros(len(grid.steps), bool)
    scale = pd.Series(grid.by_job["loss_scale"])
    held = scale.rolling(20).min().rolling(500, min_periods=1).max()
    return (scale <= held / 8).to_numpy()


def _at_source(grid: Grid, found: pd.DataFrame) -> pd.DataFrame:
    """Drop the stages that were handed bad numbers: later ones forward, earlier ones backward."""
    stage = grid.stages[found["column"]]
    turn = np.where(found["forward"], stage, 2 * grid.stages.max(initial=0) + 1 - stage)
    first = pd.Series(np.where(found["wild"], turn, np.inf)).groupby(found["row"].to_numpy())
    return found[turn <= first.transform("min").to_numpy()]
