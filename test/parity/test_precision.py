"""Mixed precision loses no more than PyTorch's autocast does."""

import copy

import pytest
import torch

from harness import MODELS
from parity.agreement import Start, overall_and_worst, relative_errors, train_in_tb
from parity.starting_point import draw
from peers.resnet20_v2 import ResNet20Recipe

BATCH = 3
LOSS_SCALE = 1024
STARTING_POINTS = 4


def gradients_in_pytorch(recipe, start, dtype, autocast=None):
    network = copy.deepcopy(start.network).to(dtype).train()
    with torch.autocast("cpu", autocast, enabled=autocast is not None):
        loss = recipe.loss(network(start.images.to(dtype)), start.labels)
    (loss * LOSS_SCALE).backward()
    return {name: weight.grad / LOSS_SCALE for name, weight in network.named_parameters()}


@pytest.mark.parametrize(("name", "dtype"), [("bf16", torch.bfloat16), ("f16", torch.float16)])
def test_gradients_are_as_near_the_exact_ones_as_with_autocast(
    compile_model, cpu_target, tmp_path, name, dtype
):
    recipe = ResNet20Recipe()
    options = ["--target", cpu_target, "--precision", name, "--loss-scale", str(LOSS_SCALE)]
    artifact = compile_model(MODELS / "resnet20_v2.tb", *options, batch=BATCH)

    def errors(seed):
        start = Start(*draw(recipe, BATCH, seed), BATCH)
        exact = gradients_in_pytorch(recipe, start, torch.float64)
        ours = train_in_tb(recipe, start, artifact, cpu_target, tmp_path / str(seed)).gradients
        theirs = gradients_in_pytorch(recipe, start, torch.float32, dtype)
        return [list(overall_and_worst(relative_errors(g, exact)).values()) for g in (ours, theirs)]

    # The error is mostly that of the ReLUs which a rounding flips, and from one starting point
    # those are few enough for either program to be several times off the other by chance.
    table = torch.tensor([errors(seed) for seed in range(STARTING_POINTS)])
    (our_all, our_worst), (their_all, their_worst) = table.mean(0)
    assert our_all <= 1.5 * their_all, table
    assert our_worst <= 2 * their_worst, table
    # An f32 result would be a thousand times nearer.
    assert our_all > their_all / 20, table
