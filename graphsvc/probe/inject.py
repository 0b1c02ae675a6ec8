"""Makes one rank behave like a faulty GPU, to test what would be caught."""

import random
from collections.abc import Callable, Sequence
from typing import Any, Literal, Self, TypeAlias, get_args

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from graphsvc.probe.identity import own_rank
from graphsvc.probe.tensors import bits, local, product_node

Phase: TypeAlias = Literal["forward", "backward", "update"]

_NAMED_BITS = {"sign": -1, "exponent": -2, "mantissa": 0}


class BitFlips(TorchFunctionMode):  # type: ignore[misc]
    """Corrupts one rank's work while it is entered. It may be entered any number of times.

    It hits the outputs of linear layers, the gradients that they pass back, or the weights after
    an update. Like real hardware it does not spare the probe's replays.

    `bit` counts from the least significant, or is "sign", "exponent" (its highest bit) or
    "mantissa" (its lowest). `rate` is the chance for each matrix product or update. Each time,
    `values` values are flipped at random; if `stuck`, the bit is set in that many channels instead.
    """

    def __init__(
        self,
        rank: int,
        phase: Phase = "forward",
        bit: int | str = "exponent",
        rate: float = 0.01,
        *,
        values: int = 1,
        stuck: bool = False,
        optimizer: torch.optim.Optimizer | None = None,
        seed: int = 0,
    ) -> None:
        super().__init__()
        if phase not in get_args(Phase):
            raise ValueError(f"phase must be one of {', '.join(get_args(Phase))}, not {phase!r}")
        if bit not in _NAMED_BITS and bit not in range(64):
            raise ValueError(f"bit must be 0 to 63 or one of {', '.join(_NAMED_BITS)}, not {bit!r}")
        if not 0 <= rate <= 1 or values < 1:
            raise ValueError("rate must be from 0 to 1, and values at least 1")
        if phase == "update" and optimizer is None:
            raise ValueError("the update phase needs the optimizer")
        self.count = 0  # the tensors corrupted so far
        self._phase = phase if own_rank() == rank else None
        self._bit = _NAMED_BITS[bit] if isinstance(bit, str) else bit
        self._rate, self._values, self._stuck = rate, values, stuck
        self._optimizer = optimizer
        self._random = random.Random(seed)
        self._handle: Any = None

    def __enter__(self) -> Self:
        if self._phase == "update" and self._optimizer is not None:
            self._handle = self._optimizer.register_step_post_hook(self._after_update)
        elif self._phase:
            super().__enter__()
        return self

    def __exit__(self, *error: Any) -> None:
        if self._phase == "update":
            self._handle.remove()
        elif self._phase:
            super().__exit__(*error)

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        if func is functional.linear and self._random.random() < self._rate:
            if self._phase == "forward":
                self._corrupt(result.data)
            elif found := product_node(result):
                node, place = found
                node.register_hook(lambda results, _: self._after_backward(results[place]))
        return result

    def _after_backward(self, gradient: Tensor | None) -> None:
        if gradient is not None:
            self._corrupt(gradient.data)

    def _after_update(self, optimizer: torch.optim.Optimizer, *_: Any) -> None:
        if self._random.random() < self._rate:
            weights = [each for group in optimizer.param_groups for each in group["params"]]
            self._corrupt(self._random.choice(weights).data)

    def _corrupt(self, tensor: Tensor) -> None:
        integers, width = bits(local(tensor)), 8 * tensor.element_size()
        if self._bit >= width:
            raise ValueError(f"{tensor.dtype} has no bit {self._bit}")
        place = self._bit % width
        mask = -(1 << place) if place == width - 1 else 1 << place
        if self._stuck:
            integers[..., : self._values] |= mask
        elif integers.numel():
            for _ in range(self._values):
                integers[tuple(map(self._random.randrange, integers.shape))] ^= mask
        self.count += 1
