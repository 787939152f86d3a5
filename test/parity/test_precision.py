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
    start = Start(*draw(recipe, BATCH, seed=0), BATCH)
    options = ["--target", cpu_target, "--precision", name, "--loss-scale", str(LOSS_SCALE)]
    artifact = compile_model(MODELS / "resnet20_v2.tb", *options, batch=BATCH)
    exact = gradients_in_pytorch(recipe, start, torch.float64)
    ours, theirs = (
        overall_and_worst(relative_errors(gradients, exact))
        for gradients in (
            train_in_tb(recipe, start, artifact, cpu_target, tmp_path / "tb").gradients,
            gradients_in_pytorch(recipe, start, torch.float32, dtype),
        )
    )
    print(f"tb: {ours}, autocast: {theirs}")
    # tb rounds in fewer places. Which ReLUs a rounding flips is chance, hence the margin.
    assert ours["all"] <= 1.5 * theirs["all"]
    assert ours["worst tensor"] <= 2 * theirs["worst tensor"]
    # An f32 result would be a thousand times nearer.
    assert ours["all"] > theirs["all"] / 20
