"""Replicas must hold the same weights, bit for bit. The majority says which one does not."""

from collections import Counter
from typing import Any

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel

from graphsvc.probe.sink import Record
from graphsvc.probe.tensors import bits, checksum, is_sharded, local, plain_name


class Replicas:
    def __init__(self, model: nn.Module, group: Any, device: torch.device) -> None:
        self._model, self._device = model, device
        self._group = group or _find_group(model)
        self._passed: Record = {}

    def check(self, step: int) -> list[Record]:
        """An event if this rank is outvoted. Collective."""
        if self._group is None:
            return []
        own = checksum(self._parameters().values(), self._device).reshape(1)
        gathered = own.new_empty(dist.get_world_size(self._group), 1)
        dist.all_gather(list(gathered), own, self._group)
        sums = gathered.flatten().tolist()
        common, agreeing = Counter(sums).most_common(1)[0]
        if agreeing < len(sums):
            facts = self._distance(dist.get_global_rank(self._group, sums.index(common)))
            if int(own) != common:
                text = (
                    f"the weights differ from those of {agreeing} of {len(sums)} replicas, first "
                    f"in {facts['layer']}, by {facts['distance']:.2g} of their norm"
                )
                facts |= {"majority": 2 * agreeing > len(sums), "text": text, **self._passed}
                return [{"event": "replica_mismatch", **facts}]
        self._passed = {"passed_step": step}
        return []

    def _parameters(self) -> dict[str, torch.Tensor]:
        """Less those that DDP is told to leave alone, such as a rank's own experts."""
        apart = {
            plain_name(name)
            for module in self._model.modules()
            if isinstance(module, DistributedDataParallel)
            for name in module.parameters_to_ignore
        }
        named = self._model.named_parameters()
        return {name: local(each) for name, each in named if plain_name(name) not in apart}

    def _distance(self, source: int) -> Record:
        apart, whole, first = 0.0, 0.0, ""
        for name, own in self._parameters().items():
            theirs = own.to(self._device, copy=True, memory_format=torch.contiguous_format)
            dist.broadcast(theirs, source, self._group)
            theirs = theirs.to(own.device)
            whole += float(theirs.double().square().sum())
            if not torch.equal(bits(own), bits(theirs)):
                first = first or plain_name(name)
                apart += float((own.double() - theirs).square().sum())
        return {"layer": first, "distance": (apart / (whole or 1.0)) ** 0.5}


def _find_group(model: nn.Module) -> Any:
    """DDP's group, or the replicated dimension of a hybrid-sharded model; else None."""
    for module in model.modules():
        if isinstance(module, DistributedDataParallel):
            return module.process_group
    parameter: Any = next(model.parameters())
    placements: Any = getattr(parameter, "placements", ())
    sharded = any(map(is_sharded, model.modules()))
    if sharded and len(placements) > 1 and placements[0].is_replicate():
        return parameter.device_mesh.get_group(0)
    return None
