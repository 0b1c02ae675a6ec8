"""The model that the probe's benchmarks train."""

import torch
from torch import nn
from torch.nn import functional


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(2))
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, x):
        heads = self.qkv(self.norms[0](x)).unsqueeze(1).chunk(3, -1)
        x = x + self.out(functional.scaled_dot_product_attention(*heads, is_causal=True).squeeze(1))
        return x + self.down(functional.gelu(self.up(self.norms[1](x))))


def transformer(width, depth, seed):
    torch.manual_seed(seed)
    blocks = (Block(width) for _ in range(depth))
    return nn.Sequential(
        nn.Embedding(128, width), *blocks, nn.LayerNorm(width), nn.Linear(width, 128)
    )


def loss_of(model, tokens):
    logits = model(tokens[:, :-1]).float()
    return functional.cross_entropy(logits.flatten(0, 1), tokens[:, 1:].flatten())
