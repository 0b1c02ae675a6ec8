"""Hooks on linear layers, for the range of their outputs and of the gradients that enter them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn

from graphsvc.probe.profiles import Profile
from graphsvc.probe.replay import Replay
from graphsvc.probe.tensors import capturing, local, plain_name


@dataclass
class Readings:
    """One step's measurements, in the order of execution and still on the device."""

    scan: bool
    places: list[tuple[str, str]] = field(default_factory=list)  # phase and layer
    extremes: list[Tensor] = field(default_factory=list)  # the least and greatest of each place
    means: list[Tensor] = field(default_factory=list)


def _is_linear(module: nn.Module) -> bool:
    """By name too, for the parallel layers of Megatron and Transformer Engine."""
    return isinstance(module, nn.Linear) or type(module).__name__.endswith("Linear")


def _compiled_modules(model: nn.Module) -> set[nn.Module]:
    return {
        module
        for module in model.modules()
        if hasattr(module, "_orig_mod") or getattr(module, "_compiled_call_impl", None)
    }


class LayerWatch:
    def __init__(self, model: nn.Module, profile: Profile, replay: Replay) -> None:
        self.readings = Readings(scan=False)
        self._replay = replay
        # Even a hook that does nothing can change what is compiled, and so the last bits.
        hidden = set() if profile.break_graphs else _compiled_modules(model)
        named = model.named_modules(memo=hidden)
        layers = [(plain_name(name), module) for name, module in named if _is_linear(module)]
        count = min(profile.sampled_layers, len(layers))
        sampled = {(place + 1) * len(layers) // count - 1 for place in range(count)}
        self.handles = []
        for index, (name, layer) in enumerate(layers):
            hook = self._hook(name, index in sampled)
            hook = torch.compiler.disable(hook) if profile.break_graphs else hook
            self.handles.append(layer.register_forward_hook(hook))

    def _hook(self, name: str, sampled: bool) -> Callable[..., None]:
        def after_forward(layer: nn.Module, inputs: tuple[Any, ...], output: Any) -> None:
            if torch.compiler.is_compiling() or not torch.is_grad_enabled() or capturing():
                return
            scan = self.readings.scan
            output = output[0] if isinstance(output, tuple) else output
            if (sampled or scan) and isinstance(output, Tensor):
                self._measure("forward", name, output)
                self._replay.after_forward(name, layer, inputs, output)
                # Between scans, a wild gradient shows in the norm of the layer that it enters.
                if scan and output.requires_grad:
                    output.register_hook(lambda grad: self._measure("backward", name, grad))

        return after_forward

    def _measure(self, phase: str, name: str, tensor: Tensor | None) -> None:
        if tensor is None or tensor.is_nested or not tensor.ndim:
            return
        values, readings = local(tensor), self.readings
        if not values.numel() or values.element_size() < 2:
            return
        if not readings.scan:
            # A matrix product spreads a wild value along its row, so one column shows it.
            values = values.select(-1, 0)
        elif phase == "forward":
            wide = torch.float32 if values.element_size() < 4 else None
            readings.means.append(torch.linalg.vector_norm(values, 1, dtype=wide) / values.numel())
        readings.places.append((phase, name))
        readings.extremes.extend(torch.aminmax(values))
