"""The norm of this rank's own gradient, taken before it is averaged."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from graphsvc.probe.tensors import capturing, distributed, is_sharded, local, plain_name

# Never freed, since a CUDA graph goes on writing to them after its probe is gone.
_WRITTEN_BY_GRAPHS: list[Tensor] = []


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


def keeps_main_gradients(model: nn.Module) -> bool:
    """Megatron sums gradients in a buffer of its own, and clears `grad` at once."""
    return any(hasattr(parameter, "main_grad") for parameter in model.parameters())


def _gradient(parameter: Tensor) -> Tensor | None:
    """The sum over this step's microbatches so far."""
    main = getattr(parameter, "main_grad", None)
    if main is None:
        return parameter.grad
    fused = getattr(parameter, "grad_added_to_main_grad", True)
    if parameter.grad is None or (fused and not getattr(parameter, "zero_out_wgrad", False)):
        return main  # `grad` is uninitialised memory
    return main + parameter.grad


def _averaged_afterwards(model: nn.Module) -> bool:
    """Plain DDP averages copies, and writes them back only after our callback has run."""
    if any(is_sharded(module) or hasattr(module, "_flat_param") for module in model.modules()):
        return False
    wrapper = getattr(model, "_orig_mod", model)
    if type(wrapper) is not DistributedDataParallel:
        return not (distributed() or keeps_main_gradients(model))
    in_place = ("gradient_as_bucket_view", "static_graph", "mixed_precision", "_use_python_reducer")
    return not any(getattr(wrapper, option, None) for option in in_place)


def _norms(gradients: list[Tensor]) -> list[Tensor]:
    wide = torch.float32 if all(gradient.itemsize <= 4 for gradient in gradients) else torch.float64
    if any(gradient.is_complex() for gradient in gradients):
        gradients = [each.abs() if each.is_complex() else each for each in gradients]
    return list(torch._foreach_norm(gradients, 2, dtype=wide))


class GradientWatch:
    """Hooks parameters rather than DDP's buckets, which leaves the averaging itself untouched."""

    def __init__(self, model: nn.Module, on_gradient: Callable[[], None]) -> None:
        self.handles: list[Any] = []
        self._on_gradient = on_gradient
        self._hooked: dict[int, tuple[str, Tensor]] = {}
        # Made before any capture, since graphs that share a pool overwrite each other's results.
        self._slots: dict[int, Tensor] = {}
        self._captured: dict[int, Part] = {}
        self._units: dict[nn.Module, str] = {}
        self._parts: list[Part] = []
        self._ready: list[Tensor] = []
        # One call for all parameters costs far less than one for each, and on a GPU is one kernel.
        self._at_once = _averaged_afterwards(model)
        self._pass: int | None = None
        if not is_sharded(model):
            self._hook(_own_parameters(model, ""))
        for name, module in model.named_modules():
            if is_sharded(module):
                self._units[module] = name
                hook = module.register_forward_pre_hook(lambda unit, _: self._hook_whole(unit))
                self.handles.append(hook)
            elif (flat := getattr(module, "_flat_param", None)) is not None:
                self._hook([(name, flat)])  # `FullyShardedDataParallel`

    @property
    def in_graph(self) -> bool:
        return bool(self._captured)

    def take(self) -> list[Part]:
        """In the order of the backward pass."""
        parts, self._parts = self._parts, []
        return parts or list(self._captured.values())

    def _hook_whole(self, unit: nn.Module) -> None:
        if not torch.compiler.is_compiling() and unit in self._units:
            self._hook(_own_parameters(unit, self._units[unit]))

    def _hook(self, parameters: Iterable[tuple[str, Tensor]]) -> None:
        for layer, parameter in parameters:
            if id(parameter) not in self._hooked and parameter.requires_grad and parameter.is_leaf:
                self._hooked[id(parameter)] = plain_name(layer), parameter
                self._slots[id(parameter)] = parameter.new_zeros((), dtype=torch.float32)
                self.handles.append(parameter.register_post_accumulate_grad_hook(self._note))

    def _note(self, parameter: Tensor) -> None:
        self._ready.append(parameter)
        if not self._at_once or (current := torch._C._current_graph_task_id()) < 0:
            self._measure()
        elif current != self._pass:  # activation checkpointing can nest one pass in another
            self._pass = current
            torch.autograd.Variable._execution_engine.queue_callback(lambda: self._measure())

    def _measure(self) -> None:
        ready, self._ready = self._ready, []
        keys, gradients = [], []
        for parameter in ready:
            if (gradient := _gradient(parameter)) is None:
                continue
            if type(gradient) is not Tensor or gradient.requires_grad:
                gradient = local(gradient)
            keys.append(id(parameter))
            gradients.append(gradient.coalesce().values() if gradient.is_sparse else gradient)
        if not gradients:
            return
        norms = _norms(gradients)
        if capturing():
            slots = [self._slots[key] for key in keys]
            torch._foreach_copy_(slots, norms)
            _WRITTEN_BY_GRAPHS.extend(slots)
            self._captured.update(zip(keys, self._as_parts(keys, slots), strict=True))
        else:
            self._parts += self._as_parts(keys, norms)
            self._on_gradient()

    def _as_parts(self, keys: list[int], norms: list[Tensor]) -> list[Part]:
        pairs = zip(keys, norms, strict=True)
        return [Part(key, self._hooked[key][0], norm) for key, norm in pairs]
