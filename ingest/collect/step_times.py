"""Times for what arrives without any. A live window can neither place nor age the untimed."""

import numpy as np

from graphsvc.model.records import Records


def stamp(records: Records, written: float, *, events: bool = True) -> None:
    """The last step ended when it was written. The others are counted back by their lengths."""
    for table in records.steps:
        if (untimed := np.isnan(table.columns["time"])).any():
            rows = table.rows
            ages = np.zeros(len(rows))
            if "step_time_s" in rows:
                paces = rows.groupby("step")["step_time_s"].median()
                spans = paces.where(np.isfinite(paces), 0) * paces.index.to_series().diff().fillna(
                    0
                )
                ages = rows["step"].map(spans.sum() - spans.cumsum()).to_numpy()
            rows["time"] = rows["time"].mask(untimed, written - ages)
    for batch in records.series:
        batch.times = np.nan_to_num(batch.times, nan=written)
    for event in records.events if events else ():
        event.time = event.time or written
        if event.kind == "rank_error":  # the program may yet go on
            event.facts["heard"] = written
