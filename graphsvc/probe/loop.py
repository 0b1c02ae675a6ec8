"""The probe that a training loop holds."""

import atexit
import os
from typing import Any, Literal, TypeAlias, get_args

import torch
from torch import Tensor, nn

from graphsvc.probe.gradients import GradientWatch, keeps_main_gradients
from graphsvc.probe.identity import job_name
from graphsvc.probe.layers import LayerWatch, Readings
from graphsvc.probe.numbers import Numbers, Usual
from graphsvc.probe.profiles import PROFILES, Profile
from graphsvc.probe.recorder import Recorder
from graphsvc.probe.replay import Replay
from graphsvc.probe.replicas import Replicas
from graphsvc.probe.schedule import Schedule
from graphsvc.probe.sink import Record
from graphsvc.probe.tensors import any_rank, capturing, local
from graphsvc.probe.timing import Timer

Policy: TypeAlias = Literal["report", "skip", "clip", "stop"]


class CorruptionError(RuntimeError):
    """Raised on every rank in the same step, under the "stop" policy."""


class Probe:
    """Make one on every rank, after wrapping the model, and call `step` after each update."""

    def __init__(
        self,
        model: nn.Module,
        optimizer: Any,
        to: str | os.PathLike[str] = "graphsvc-steps",
        *,
        scaler: Any = None,
        policy: Policy = "report",
        profile: str | Profile = "reliable",
        job: str | None = None,
        stage: int | None = None,
        replicas: Any = None,
    ) -> None:
        if policy not in get_args(Policy):
            raise ValueError(f"policy must be one of {', '.join(get_args(Policy))}, not {policy!r}")
        if isinstance(profile, str) and profile not in PROFILES:
            raise ValueError(f"profile must be one of {', '.join(PROFILES)}, not {profile!r}")
        if (parameter := next(model.parameters(), None)) is None:
            raise ValueError("the model has no parameters")
        if policy in ("skip", "clip") and keeps_main_gradients(model):
            raise ValueError(f'policy must be "report" or "stop" under Megatron, not {policy!r}')
        optimizer = _innermost(optimizer)
        self.skipped = 0  # steps, under the "skip" policy
        self._model, self._optimizer, self._policy = model, optimizer, policy
        self._profile = PROFILES[profile] if isinstance(profile, str) else profile
        self._scaler = scaler if scaler is not None and scaler.is_enabled() else None
        self._device = _working_device(parameter)
        self._step = 0
        self._scale: Tensor | None = None
        self._numbers: Numbers | None = None

        self._recorder = Recorder(os.fspath(to), str(job or job_name()), stage, self._device)
        self._usual = Usual(self._profile.limit)
        self._schedule = Schedule(self._profile, self._device)
        self._timer = Timer(self._device)
        self._replay = Replay(self._device, self._profile.limit)
        self._replicas = Replicas(model, replicas, self._device)
        self._layers = LayerWatch(model, self._profile, self._replay)
        self._gradients = GradientWatch(model, self._timer.gradient_ready)
        # Lambdas, since a deep copy of the model would copy the owner of a bound method.
        self._handles = [
            model.register_forward_pre_hook(lambda *_: self._before_forward()),
            optimizer.register_step_pre_hook(lambda *_: self._before_update()),
        ]
        self._begin_step()
        atexit.register(self.close)

    def step(
        self,
        loss: Tensor | float | None = None,
        *,
        step: int | None = None,
        val_loss: Tensor | float | None = None,
    ) -> None:
        """End a step. `loss` is this rank's own, unscaled; `step` is needed after a resume."""
        self._step = self._step + 1 if step is None else int(step)
        # The loss scaler may have skipped the update, and with it our hook.
        numbers = self._numbers or self._read_and_enforce(self._step)
        losses = {"loss": loss, "val_loss": val_loss}
        self._recorder.add_step(self._step, numbers, self._timer.end_step(), losses)
        suspicious = self._recorder.write_finished()
        events = self._replay.finish(self._step) if self._schedule.replays else []
        if self._schedule.compares_replicas:
            events += self._replicas.check(self._step)
        mismatch = any(event["event"] != "replay_match" for event in events)
        self._report(events)
        if self._policy == "stop" and (self._schedule.replays or self._schedule.compares_replicas):
            self._stop_if(mismatch, "a replay or a replica differs")
        self._schedule.advance(suspicious or mismatch)
        self._begin_step()

    def check_replicas(self) -> None:
        """Compare the replicas now, as before a checkpoint. Every rank must call it."""
        events = self._replicas.check(self._step)
        self._report(events)
        if self._policy == "stop":
            self._stop_if(bool(events), "a replica differs")

    def checkpoint_saved(self) -> None:
        """Note that the last step was saved, so that advice can name it. One rank is enough."""
        self._report([{"event": "checkpoint_end"}])

    def close(self) -> None:
        """Remove the hooks and deliver what is left. It happens at exit anyway."""
        atexit.unregister(self.close)
        for handle in (*self._handles, *self._layers.handles, *self._gradients.handles):
            handle.remove()
        self._recorder.close()

    def _begin_step(self) -> None:
        self._numbers = self._scale = None
        self._layers.readings = Readings(self._schedule.scans)
        self._replay.active, self._replay.hunting = self._schedule.replays, self._schedule.hunting
        self._timer.begin_step()

    def _before_forward(self) -> None:
        if not (torch.compiler.is_compiling() or capturing()):
            self._timer.forward_begins(torch.is_grad_enabled())
            self._note_scale()

    def _note_scale(self) -> None:
        """Before the scaler updates it; and not by `get_scale`, which waits for the device."""
        if self._scaler is not None and self._scale is None:
            self._scale = self._scaler.scale(torch.ones((), device=self._device))

    def _before_update(self) -> None:
        if self._numbers is not None:
            return
        if not capturing():
            self._timer.update_begins()
            self._numbers = self._read_and_enforce(self._step + 1)
        if self._policy == "clip":
            self._clip()

    def _read_and_enforce(self, step: int) -> Numbers:
        if self._policy == "skip" and self._gradients.in_graph:
            # It drops `grad`, which a replay would never set again.
            raise ValueError('policy must be "report", "clip" or "stop" in a CUDA graph')
        self._note_scale()
        numbers = Numbers(self._layers.readings, self._gradients.take(), self._scale, self._usual)
        if self._policy in ("skip", "stop"):
            numbers.judge()
            if self._agreed(numbers.bad is not None):
                if self._policy == "stop":
                    self._step = step
                    self._recorder.add_step(step, numbers, self._timer.end_step(), {})
                    raise self._stopped(numbers.bad["text"] if numbers.bad else None)
                self._model.zero_grad(set_to_none=True)  # optimizers pass over such parameters
                self.skipped += 1
        return numbers

    def _clip(self) -> None:
        for parameter in self._model.parameters():
            if parameter.grad is not None:
                local(parameter.grad).nan_to_num_(0.0, 0.0, 0.0)
        # A fused optimizer is handed gradients that are still scaled.
        scale = getattr(self._optimizer, "grad_scale", None)
        limit = self._profile.clip * (1.0 if scale is None else float(scale))
        if callable(own_clip := getattr(self._model, "clip_grad_norm_", None)):
            own_clip(limit)
        else:
            nn.utils.clip_grad_norm_(self._model.parameters(), limit)

    def _report(self, events: list[Record]) -> None:
        for event in events:
            self._recorder.add_event({"step": self._step, **event})

    def _agreed(self, flag: bool) -> bool:
        return bool(any_rank(flag, self._device).values()[0])

    def _stop_if(self, flag: bool, reason: str) -> None:
        if self._agreed(flag):
            raise self._stopped(reason)

    def _stopped(self, reason: str | None) -> CorruptionError:
        self.close()
        return CorruptionError(f"step {self._step}: {reason or 'another rank has bad numbers'}")


def _innermost(optimizer: Any) -> torch.optim.Optimizer:
    """Megatron and Accelerate wrap PyTorch's optimizer. Of a chain, the first updates first."""
    if chain := getattr(optimizer, "chained_optimizers", None):
        return _innermost(chain[0])
    if (inner := getattr(optimizer, "optimizer", None)) is not None:
        return _innermost(inner)
    if not hasattr(optimizer, "register_step_pre_hook"):
        raise ValueError(f"optimizer must be PyTorch's or wrap one, not {type(optimizer).__name__}")
    return optimizer


def _working_device(parameter: Tensor) -> torch.device:
    """FSDP may keep the parameters on the CPU between passes."""
    mesh = getattr(parameter, "device_mesh", None)
    if mesh is not None and mesh.device_type == "cuda":
        return torch.device("cuda", torch.cuda.current_device())
    return parameter.device
