"""The norm of this rank's own gradient, taken as each part is ready and before it is averaged."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from graphsvc.probe.tensors import is_sharded, local, plain_name


class Part(NamedTuple):
    """One parameter's gradient. With accumulation, each microbatch gives a new one."""

    parameter: int
    layer: str
    norm: Tensor


def _own_parameters(module: nn.Module, name: str) -> Iterator[tuple[str, Tensor]]:
    for parameter in module.parameters(recurse=False):
        yield name, parameter
    for child_name, child in module.named_children():
        if not is_sharded(child):
            yield from _own_parameters(child, f"{name}.{child_name}")


class GradientWatch:
    """Hooks parameters rather than DDP's buckets, which leaves the averaging itself untouched."""

    def __init__(self, model: nn.Module, on_gradient: Callable[[], None]) -> None:
        self.handles: list[Any] = []
        self._on_gradient = on_gradient
        self._hooked: dict[int, tuple[str, Tensor]] = {}
        self._units: dict[nn.Module, str] = {}
        self._parts: list[Part] = []
        if not is_sharded(model):
            self._hook(_own_parameters(model, ""))
        for name, module in model.named_modules():
            if is_sharded(module):
                self._units[module] = name
                hook = module.register_forward_pre_hook(lambda unit, _: self._hook_whole(unit))
                self.handles.append(hook)
            elif (flat := getattr(module, "_flat_param", None)) is not None:
                self._hook([(name, flat)])  # `FullyShardedDataParallel`

    def take(self) -> list[Part]:
        """In the order of the backward pass."""
        parts, self._parts = self._parts, []
        return parts

    def _hook_whole(self, unit: nn.Module) -> None:
        if not torch.compiler.is_compiling() and unit in self._units:
            self._hook(_own_parameters(unit, self._units[unit]))

    def _hook(self, parameters: Iterable[tuple[str, Tensor]]) -> None:
        for layer, parameter in parameters:
            if id(parameter) not in self._hooked and parameter.requires_grad and parameter.is_leaf:
                self._hooked[id(parameter)] = plain_name(layer), parameter
                self.handles.append(parameter.register_post_accumulate_grad_hook(self._measure))

    def _measure(self, parameter: Tensor) -> None:
        gradient = parameter.grad
        if gradient is None:
            return
        # This runs for every parameter at every step, so the plain case makes one call to torch.
        if type(gradient) is not Tensor or gradient.requires_grad:
            gradient = local(gradient)
        if gradient.is_sparse:
            gradient = gradient.coalesce().values()
        wide = torch.float32 if gradient.itemsize < 4 else None
        norm = torch.linalg.vector_norm(gradient, dtype=wide)
        self._parts.append(Part(id(parameter), self._hooked[id(parameter)][0], norm))
        self._on_gradient()
