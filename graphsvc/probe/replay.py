"""Does the same work again and compares the bits: here, which finds a passing fault, and on two
peers, which finds a lasting one."""

import io
import random
from collections import Counter
from typing import Any, NamedTuple

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.nn import functional

from graphsvc.probe.sink import Record
from graphsvc.probe.tensors import bits, checksum, distributed, product_node

SIDE = 128  # the rows and the output features that are sent to peers


class Work(NamedTuple):
    layer: str
    inputs: Tensor
    weight: Tensor
    suspect: bool = False  # it turned sound inputs into a bad output


class Replay:
    def __init__(self, device: torch.device, limit: float) -> None:
        self.active = False
        self.hunting = False
        self._device, self._limit = device, limit
        self._differing: list[tuple[str, Tensor]] = []
        self._work: Work | None = None
        self._random = random.Random(0)
        self._passed: Record = {}

    def after_forward(
        self, name: str, layer: nn.Module, inputs: tuple[Any, ...], output: Tensor
    ) -> None:
        """Runs inside the layer's hook, where FSDP has its weight whole and autocast is on."""
        if not (self.active and type(layer).forward is nn.Linear.forward and inputs):
            return
        weight: Any = layer.weight
        if type(output) is not Tensor or output.is_nested or not output.numel():
            return
        if type(weight) not in (Tensor, nn.Parameter) or "forward" in vars(layer):
            return
        with torch.no_grad():
            again = functional.linear(inputs[0], weight, layer.bias)
            self._compare(name, again, output)
            if self._work is None or not self._work.suspect:
                self._keep_work(name, inputs[0], weight, output)
        # Autograd multiplies in another order for an input that is laid out otherwise.
        if inputs[0].is_contiguous() and (found := product_node(output)):
            node, place = found
            node.register_hook(
                lambda results, given: self._after_backward(name, weight, given[0], results[place])
            )

    def _after_backward(
        self, name: str, weight: Tensor, given: Tensor | None, result: Tensor | None
    ) -> None:
        if given is not None and result is not None and min(result.shape) > 1:
            with torch.no_grad():
                self._compare(f"{name} (backward)", given.mm(weight.to(given.dtype)), result)

    def _compare(self, name: str, again: Tensor, first: Tensor) -> None:
        self._differing.append((name, (bits(again) != bits(first.detach())).any()))

    def _keep_work(self, name: str, inputs: Tensor, weight: Tensor, output: Tensor) -> None:
        suspect = self.hunting and self._is_bad(output) and not self._is_bad(inputs)
        # Each layer so far has the same chance of being the one that is kept.
        if suspect or self._random.random() < 1 / len(self._differing):
            worst = int(output.abs().nan_to_num(torch.inf).argmax()) if suspect else 0
            row, feature = (at - at % SIDE for at in divmod(worst, output.shape[-1]))
            rows = inputs.reshape(-1, inputs.shape[-1])[row : row + SIDE]
            parts = rows, weight[feature : feature + SIDE]
            rows, weight = (part.detach().to(output.dtype, copy=True) for part in parts)
            self._work = Work(name, rows, weight, suspect)

    def finish(self, step: int) -> list[Record]:
        """The events of this step's replay. Collective."""
        work = self._work or self._stand_in_work(step)
        differing = [name for name, differs in self._differing if differs]
        self._work, self._differing = None, []
        digest, bad = self._compute(work.inputs, work.weight)
        digests = self._ask_peers(work, digest)
        votes = Counter(digests.values())

        events: list[Record] = []
        if differing:
            text = f"{differing[0]} gave other bits when it was run again on the same device"
            events.append({"where": "local", "layer": differing[0], "text": text})
        for rank, each in digests.items():
            if len(votes) > 1 and votes[each] == 1:
                peers = " and ".join(str(peer) for peer in digests if peer != rank)
                text = f"the same matrix product gave other bits than on rank {peers}"
                events.append({"where": "peer", "rank": rank, "text": text})
        if events:
            return [{"event": "replay_mismatch", **self._passed, **event} for event in events]
        self._passed = {"passed_step": step}
        repeats = work.suspect and bad and len(digests) > 1
        if self.hunting and not repeats:
            return []
        text = f"{work.layer} gave the same {'bad ' * repeats}bits on {len(digests)} ranks"
        return [{"event": "replay_match", "layer": work.layer, "suspect": repeats, "text": text}]

    def _is_bad(self, tensor: Tensor) -> bool:
        return not bool(tensor.abs().amax() < self._limit)

    def _stand_in_work(self, step: int) -> Work:
        """For a model whose layers are out of sight, as under `torch.compile`."""
        generator = torch.Generator().manual_seed(step)
        pair = torch.randn(2, SIDE, 4 * SIDE, generator=generator, device="cpu")
        inputs, weight = pair.to(self._device, torch.bfloat16)
        return Work("a test product", inputs.clone(), weight.clone())

    def _compute(self, inputs: Tensor, weight: Tensor) -> tuple[int, bool]:
        """The checksum of a forward and a backward pass, and whether the output is bad."""
        with torch.enable_grad(), torch.autocast(self._device.type, enabled=False):
            leaves = [part.detach().to(self._device).requires_grad_() for part in (inputs, weight)]
            output = functional.linear(*leaves)
            gradients = torch.autograd.grad(output, leaves, output.detach().clamp(-1, 1) / SIDE)
        return int(checksum([output, *gradients], self._device)), self._is_bad(output.detach())

    def _ask_peers(self, work: Work, digest: int) -> dict[int, int]:
        """The checksum of this rank's work on itself and on the next two ranks."""
        rank, size = (dist.get_rank(), dist.get_world_size()) if distributed() else (0, 1)
        digests, kind = {rank: digest}, self._kind()
        for shift in range(1, min(size, 3)):
            theirs = self._pass_on((work.inputs, work.weight), shift)
            their_kind, answer = self._pass_on((kind, self._compute(*theirs)[0]), -shift)
            if their_kind == kind:
                digests[(rank + shift) % size] = answer
        return digests

    def _kind(self) -> str:
        """Only the same library on the same model of device must give the same bits."""
        if self._device.type == "cuda":
            return f"{torch.__version__} {torch.cuda.get_device_name(self._device)}"
        capability = torch.backends.cpu.get_cpu_capability()
        return f"{torch.__version__} {capability} {torch.get_num_threads()}"

    def _pass_on(self, message: tuple[Any, ...], shift: int) -> Any:
        """Send round the ring of ranks, and return what arrives from the other side."""
        buffer = io.BytesIO()
        torch.save(message, buffer)
        sent = torch.frombuffer(bytearray(buffer.getvalue()), dtype=torch.uint8)
        length = self._swap(torch.tensor([len(sent)]), 1, shift)
        arrived = bytearray(int(length))
        torch.frombuffer(arrived, dtype=torch.uint8).copy_(self._swap(sent, len(arrived), shift))
        return torch.load(io.BytesIO(arrived), map_location="cpu", weights_only=True)

    def _swap(self, sent: Tensor, length: int, shift: int) -> Tensor:
        rank, size = dist.get_rank(), dist.get_world_size()
        received = torch.empty(length, dtype=sent.dtype, device=self._device)
        send = dist.P2POp(dist.isend, sent.to(self._device), (rank + shift) % size)
        receive = dist.P2POp(dist.irecv, received, (rank - shift) % size)
        for request in dist.batch_isend_irecv([send, receive]):
            request.wait()
        return received
