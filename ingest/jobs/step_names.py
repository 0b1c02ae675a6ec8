"""What people and frameworks call the columns of step records."""

from collections.abc import Iterable

from graphsvc.ingest.hostlist import HOST_SPELLINGS
from graphsvc.ingest.tables import not_understood, spelled
from graphsvc.model.records import STEP_MEASURES, Problem

LABELS = ("job", "host", "stage", "gpu", "gpu_uuid")

_DURATIONS = {
    "step_time_s": "step_time step_duration iteration_time iter_time time_per_step batch_time",
    "data_time_s": "data_time data_loading_time data_load_time dataloader_time data_wait",
    "compute_time_s": "compute_time computation_time",
    "comm_time_s": "comm_time communication_time comms_time",
}
_UNITS = {
    "s": ("s sec secs seconds in_s in_seconds", 1.0),
    "ms": ("ms msec millis milliseconds in_ms", 1e-3),
    "us": ("us µs μs usec microseconds", 1e-6),
    "no_unit": ("", 1.0),
}
# Each column that holds a measure, with that measure and what turns it into the measure's unit.
MEASURES = {name: (name, 1.0) for name in STEP_MEASURES} | {
    measure.removesuffix("s") + unit: (measure, scale)
    for measure in _DURATIONS
    for unit, (_, scale) in _UNITS.items()
}
SPELLINGS = {
    **dict.fromkeys(STEP_MEASURES, ()),
    "step": spelled("step global_step train_step iteration iter", "id no number"),
    "rank": spelled("rank global_rank world_rank", "id"),
    "time": spelled("time timestamp ts datetime date_time wall_time unix_time", "utc s ms"),
    "job": spelled("job slurm_job", "id"),
    "host": HOST_SPELLINGS,
    "stage": ("pipeline_stage", "pp_stage", "pp_rank"),
    "gpu": ("gpu_index", "gpu_id"),
    "gpu_uuid": ("uuid",),
    "loss": ("train_loss", "training_loss", "lm_loss"),
    "val_loss": ("validation_loss", "valid_loss", "eval_loss"),
    "grad_norm": ("gradient_norm", "train_grad_norm"),
    **{
        measure.removesuffix("s") + unit: [
            f"{stem}_{ending}".rstrip("_")
            for stem in stems.split()
            for ending in endings.split() or [""]
        ]
        for measure, stems in _DURATIONS.items()
        for unit, (endings, _) in _UNITS.items()
    },
}


def remarks_on(columns: Iterable[str], file: str) -> list[Problem]:
    """The columns that were left out, and the durations whose unit had to be assumed."""
    columns = list(columns)
    bare = [each.removesuffix("_no_unit") for each in columns if each.endswith("_no_unit")]
    return not_understood(columns, SPELLINGS, file) + [
        Problem(file, f"{name} has no unit and is read as seconds; call it {name}_s or {name}_ms")
        for name in bare
    ]
