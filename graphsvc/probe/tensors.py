"""Reading tensors without disturbing them, or making the host wait for the device."""

from collections.abc import Iterable, Sequence
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

_INTEGERS = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
_CHUNK = 1 << 22
_WRAPPERS = ("", "module", "_orig_mod", "_fsdp_wrapped_module", "_checkpoint_wrapped_module")


class Fetch:
    """Scalars on their way to the host."""

    def __init__(self, scalars: Sequence[Tensor]) -> None:
        self._arrival: Any = None
        self._values = torch.stack(list(scalars)) if scalars else torch.empty(0)
        if self._values.is_cuda:
            stream = torch.cuda.current_stream(self._values.device)
            self._values = self._values.to("cpu", non_blocking=True)
            self._arrival = stream.record_event()

    def ready(self) -> bool:
        return self._arrival is None or bool(self._arrival.query())

    def values(self) -> list[float]:
        if self._arrival is not None:
            self._arrival.synchronize()
        return list(map(float, self._values.tolist()))


def distributed() -> bool:
    return bool(dist.is_available() and dist.is_initialized())


def capturing() -> bool:
    """Whether work is going into a CUDA graph, whose replays run none of our hooks."""
    return bool(torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing())


def any_rank(flag: bool, device: torch.device) -> Fetch:
    """Whether any rank raises the flag. Collective."""
    vote = torch.full((1,), float(flag), device=device)
    if distributed():
        dist.all_reduce(vote, dist.ReduceOp.MAX)
    return Fetch([vote[0]])


def is_sharded(module: torch.nn.Module) -> bool:
    """By `fully_shard`, which swaps whole parameters in for each pass."""
    return hasattr(type(module), "unshard")


def plain_name(name: str) -> str:
    return ".".join(part for part in name.split(".") if part not in _WRAPPERS) or "model"


def local(tensor: Tensor) -> Tensor:
    """This rank's own values, outside autograd."""
    tensor = tensor.detach()
    return tensor.to_local() if hasattr(tensor, "to_local") else tensor


def bits(tensor: Tensor) -> Tensor:
    """The same memory as integers, in which NaN equals itself."""
    return tensor.view(_INTEGERS[tensor.element_size()])


def product_node(output: Tensor) -> tuple[Any, int] | None:
    """The autograd node of a linear layer's product, and which of its results is the input's."""
    node: Any = output.grad_fn
    while node is not None and "View" in node.name():
        node = node.next_functions[0][0]
    place = {"MmBackward0": 0, "AddmmBackward0": 1}.get(node.name()) if node else None
    return None if place is None else (node, place)


def checksum(tensors: Iterable[Tensor], device: torch.device) -> Tensor:
    """Weighs each value by an odd number of its own, so that flips and swaps do not cancel."""
    total = torch.zeros((), dtype=torch.int64, device=device)
    for tensor in tensors:
        for chunk in bits(local(tensor).reshape(-1)).split(_CHUNK):
            weights = torch.arange(1, 2 * len(chunk) + 1, 2, device=chunk.device)
            total = total * 1_000_003 + (weights * chunk).sum().to(device)
    return total
