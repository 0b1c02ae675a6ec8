"""A tiny training loop for the probe's tests, and the records that it leaves."""

import json
from contextlib import nullcontext

import torch
from torch import nn

from graphsvc.probe import Probe
from graphsvc.probe.identity import own_rank
from graphsvc.probe.inject import BitFlips


class Network(nn.Sequential):
    def forward(self, values):
        """Its own, since the compiler may pass over PyTorch's."""
        for layer in self:
            values = layer(values)
        return values


def network():
    torch.manual_seed(0)
    return Network(
        nn.Linear(8, 16), nn.GELU(), nn.Dropout(0.1), nn.Linear(16, 16), nn.GELU(), nn.Linear(16, 4)
    )


def batch(step, microbatch=0):
    seed = 1000 * step + 10 * microbatch + own_rank()
    return torch.randn(3, 5, 8, generator=torch.Generator().manual_seed(seed))


def train(model, to, steps=12, *, dtype=None, microbatches=1, fault=None, bad_steps=(), **options):
    """Returns the weights. With no place to write `to`, there is no probe."""
    optimizer = torch.optim.AdamW(model.parameters(), 0.01)
    device = next(model.parameters()).device.type
    scaler = torch.amp.GradScaler(device, 2.0**24, enabled=dtype == torch.float16)
    probe = to and Probe(model, optimizer, to, scaler=scaler, job="j", **options)
    flips = fault and BitFlips(**{"rate": 1.0, **fault}, optimizer=optimizer)
    for step in range(1, steps + 1):
        with flips if step in bad_steps else nullcontext():
            for index in range(microbatches):
                holds_back = index < microbatches - 1 and hasattr(model, "no_sync")
                with model.no_sync() if holds_back else nullcontext():
                    with torch.autocast(device, dtype, dtype is not None):
                        loss = (model(batch(step, index).to(device)).float() - 1).square().mean()
                    scaler.scale(loss).backward()
            scaler.step(optimizer)
            scaler.update()
            optimizer.zero_grad()
            if probe:
                probe.step(loss)
    if probe:
        probe.close()
    whole = (
        each.full_tensor() if hasattr(each, "to_local") else each for each in model.parameters()
    )
    return torch.cat([each.detach().flatten() for each in whole])


def records(folder, event=None):
    """The step records, or the events of one kind."""
    paths = sorted(folder.glob("*.jsonl"))
    rows = [json.loads(line) for path in paths for line in path.read_text().splitlines()]
    return [row for row in rows if row.get("event") == event and "groups" not in row]
