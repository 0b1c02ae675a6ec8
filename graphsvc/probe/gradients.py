"""The norm of this rank's own gradient, taken as each part is ready and before it is averaged."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch
from torch import Tensor, nn

from graphsvc.probe.tensors import is_sharded, local


def _own_parameters(module: nn.Module) -> Iterator[Tensor]:
    yield from module.parameters(recurse=False)
    for child in module.children():
        if not is_sharded(child):
            yield from _own_parameters(child)


class GradientWatch:
    """Hooks parameters rather than DDP's buckets, which leaves the averaging itself untouched."""

    def __init__(self, model: nn.Module, on_gradient: Callable[[], None]) -> None:
        self.handles: list[Any] = []
        self._on_gradient = on_gradient
        self._hooked: dict[int, Tensor] = {}
        self._latest: dict[int, Tensor] = {}
        self._superseded: list[Tensor] = []
        if not is_sharded(model):
            self._hook(_own_parameters(model))
        for module in model.modules():
            if is_sharded(module):
                hook = module.register_forward_pre_hook(lambda unit, _: self._hook_whole(unit))
                self.handles.append(hook)
            elif (flat := getattr(module, "_flat_param", None)) is not None:
                self._hook([flat])  # `FullyShardedDataParallel`

    def take(self) -> Tensor | None:
        latest, superseded = list(self._latest.values()), self._superseded
        self._latest, self._superseded = {}, []
        if not latest:
            return None
        norm: Tensor = torch.linalg.vector_norm(torch.stack(latest))
        # If an earlier microbatch was averaged and cleared, its NaN must still show.
        return norm + 0 * torch.stack(superseded).sum() if superseded else norm

    def _hook_whole(self, unit: nn.Module) -> None:
        if not torch.compiler.is_compiling():
            self._hook(_own_parameters(unit))

    def _hook(self, parameters: Iterable[Tensor]) -> None:
        for parameter in parameters:
            if id(parameter) not in self._hooked and parameter.requires_grad and parameter.is_leaf:
                self._hooked[id(parameter)] = parameter
                self.handles.append(parameter.register_post_accumulate_grad_hook(self._measure))

    def _measure(self, parameter: Tensor) -> None:
        if parameter.grad is None:
            return
        gradient = local(parameter.grad)
        if gradient.is_sparse:
            gradient = gradient.coalesce().values()
        if id(parameter) in self._latest:
            self._superseded.append(self._latest[id(parameter)])
        wide = torch.float32 if gradient.element_size() < 4 else None
        self._latest[id(parameter)] = torch.linalg.vector_norm(gradient, dtype=wide)
        self._on_gradient()
