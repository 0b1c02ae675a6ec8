"""The formats that this package reads."""

from graphsvc.ingest.jobs import (
    flight_recorder,
    megatron,
    nccl_log,
    slurm_json,
    step_lines,
    step_records,
    torch_failures,
)
from graphsvc.ingest.source import LogSource, Source

SOURCES: tuple[Source, ...] = (
    flight_recorder.SOURCE,
    step_lines.SOURCE,
    slurm_json.SOURCE,
    step_records.SOURCE,
)
LOG_SOURCES: tuple[LogSource, ...] = (nccl_log.SOURCE, megatron.SOURCE, torch_failures.SOURCE)
