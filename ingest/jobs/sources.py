"""The formats that this package reads."""

from graphsvc.ingest.jobs import (
    deepspeed,
    flight_recorder,
    kubernetes,
    megatron,
    nccl_errors,
    nccl_inspector,
    nccl_log,
    nccl_ras,
    nccl_ras_text,
    nemo,
    slurm_json,
    slurm_sacct,
    slurm_scontrol,
    step_lines,
    step_records,
    tensorboard_events,
    torchtitan,
    wandb_history,
)
from graphsvc.ingest.source import LogSource, Source

SOURCES: tuple[Source, ...] = (
    flight_recorder.SOURCE,
    tensorboard_events.SOURCE,
    wandb_history.SOURCE,
    step_lines.SOURCE,
    slurm_json.SOURCE,
    kubernetes.SOURCE,
    nccl_ras_text.SOURCE,
    nccl_ras.SOURCE,
    nccl_inspector.SOURCE,
    slurm_scontrol.SOURCE,
    slurm_sacct.SOURCE,
    step_records.SOURCE,
)
LOG_SOURCES: tuple[LogSource, ...] = (
    nccl_log.SOURCE,
    nccl_errors.SOURCE,
    megatron.SOURCE,
    nemo.SOURCE,
    torchtitan.SOURCE,
    deepspeed.SOURCE,
)
