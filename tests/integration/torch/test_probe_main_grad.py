"""The probe on an imitation of Megatron's gradient buffers and wrapped optimizers."""

from types import SimpleNamespace

import pytest
import torch
from torch import nn

from graphsvc.probe import Probe
from support.torch_training import batch, records

pytestmark = pytest.mark.integration


class FusedProduct(torch.autograd.Function):
    @staticmethod
    def forward(context, values, weight):
        context.values, context.weight = values, weight
        return values @ weight.T

    @staticmethod
    def backward(context, given):
        weight = context.weight
        weight.main_grad += given.flatten(0, 1).T @ context.values.flatten(0, 1)
        weight.grad_added_to_main_grad = True
        return given @ weight, torch.full_like(weight, torch.nan)


class FusedLinear(nn.Linear):
    def forward(self, values):
        return FusedProduct.apply(values, self.weight) + self.bias


def move_to_buffer(parameter):
    if not parameter.grad_added_to_main_grad:
        parameter.main_grad += parameter.grad
    parameter.grad = None


@pytest.fixture
def model():
    model = nn.Sequential(FusedLinear(8, 16), nn.LayerNorm(16), FusedLinear(16, 4))
    model.accumulators = []
    for each in model.parameters():
        each.main_grad, each.grad_added_to_main_grad = torch.zeros_like(each), False
        model.accumulators.append(torch.autograd.graph.get_gradient_edge(each).node)
        model.accumulators[-1].register_hook(lambda *_, each=each: move_to_buffer(each))
    return model


@pytest.mark.parametrize("microbatches", [1, 3])
def test_the_norm_is_that_of_the_buffers(tmp_path, model, microbatches):
    inner = torch.optim.SGD(model.parameters(), 0.1)
    chain = SimpleNamespace(chained_optimizers=[SimpleNamespace(optimizer=inner)])
    probe = Probe(model, chain, tmp_path, policy="stop")
    for index in range(microbatches):
        model(batch(1, index)).square().mean().backward()
    inner.step()
    probe.step()
    probe.close()
    whole = torch.cat([each.main_grad.flatten() for each in model.parameters()])
    assert records(tmp_path)[0]["grad_norm"] == pytest.approx(float(whole.norm()), rel=1e-5)


@pytest.mark.parametrize("policy", ["skip", "clip"])
def test_policies_that_cannot_reach_the_buffers_are_refused(tmp_path, model, policy):
    with pytest.raises(ValueError, match="under Megatron"):
        Probe(model, torch.optim.SGD(model.parameters(), 0.1), tmp_path, policy=policy)
