"""What the probe adds to a step on one GPU: the same steps with and without it, in turn."""

import argparse
import tempfile
import time
from dataclasses import replace
from statistics import median

import torch
from small_transformer import loss_of, transformer

from graphsvc.probe import RELIABLE, Probe

KINDS = {  # each with the steps from one to the next in the default profile
    "a sample": (RELIABLE, 1),
    "a scan": (replace(RELIABLE, scan_every=1), RELIABLE.scan_every),
    "a replay": (replace(RELIABLE, replay_every=1), RELIABLE.replay_every),
}


def seconds_a_step(model, optimizer, tokens, profile, steps):
    with tempfile.TemporaryDirectory() as folder:
        probe = profile and Probe(model, optimizer, folder, profile=profile)
        for step in range(-2, steps):
            if step == 0:
                torch.cuda.synchronize()
                began = time.perf_counter()
            with torch.autocast("cuda", torch.bfloat16):
                loss = loss_of(model, tokens)
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            if probe:
                probe.step(loss)
        torch.cuda.synchronize()
        spent = time.perf_counter() - began
        if probe:
            probe.close()
    return spent / steps


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--width", type=int, default=2048)
    parser.add_argument("--blocks", type=int, default=12)
    parser.add_argument("--tokens", type=int, default=32_768, help="in a step")
    parser.add_argument("--steps", type=int, default=5, help="of each kind in a round")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with torch.device("cuda"):
        model = transformer(options.width, options.blocks, 0)
        tokens = torch.randint(128, (options.tokens // 256, 257))
    optimizer = torch.optim.AdamW(model.parameters(), 1e-5, fused=True)
    profiles = [None, *(profile for profile, _ in KINDS.values())]
    rounds = [
        [seconds_a_step(model, optimizer, tokens, each, options.steps) for each in profiles]
        for _ in range(options.rounds)
    ]
    bare, *probed = map(median, zip(*rounds, strict=True))
    size = sum(each.numel() for each in model.parameters())
    print(f"{torch.cuda.get_device_name()}, {size / 1e6:.0f} M parameters: {bare * 1000:.1f} ms")
    in_all = 0.0
    for (kind, (_, every)), seconds in zip(KINDS.items(), probed, strict=True):
        in_all += (seconds / bare - 1) / every
        print(f"{kind}: {seconds / bare - 1:.2%}")
    print(f"the default profile: {in_all:.2%}")


if __name__ == "__main__":
    main()
