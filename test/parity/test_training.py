"""The models train as their PyTorch versions do, to within f32 rounding."""

import dataclasses
import functools

import pytest
import torch

from harness import MODELS, host_targets, inspect
from parity.agreement import (
    Start,
    excesses,
    overall_and_worst,
    relative_errors,
    train_in_pytorch,
    train_in_tb,
)
from parity.starting_point import draw
from peers.resnet20_v2 import ResNet20Recipe
from peers.resnet50 import Caffe2Recipe, NvidiaRecipe
from peers.training import Recipe

BATCH = 3
STARTING_POINTS = 4


@dataclasses.dataclass(frozen=True)
class Case:
    model: str
    recipe: Recipe
    options: tuple[str, ...] = ()
    # Samples of a second, short batch, which the second update takes.
    short_batch: int = 0


# Decay is raised and the runs are short, so that three updates show the decay and the schedule.
CASES = {
    "resnet20": Case("resnet20_v2", ResNet20Recipe()),
    "resnet20-momentum": Case(
        "resnet20_v2", ResNet20Recipe(momentum=0.9, weight_decay=0.02, bn_decay=0.8)
    ),
    "resnet20-short-batch": Case("resnet20_v2", ResNet20Recipe(bn_decay=0.8), short_batch=2),
    "resnet50-nvidia": Case("resnet50", NvidiaRecipe(weight_decay=0.1, epochs=4, warmup_epochs=1)),
    "resnet50-caffe2": Case(
        "resnet50", Caffe2Recipe(lr=0.002, weight_decay=0.1), options=("-D", "recipe=caffe2")
    ),
}

# PyTorch needs a minute of processor time for each ResNet-50 starting point in f64.
MARKS = {"resnet50-caffe2": pytest.mark.slow}


@pytest.fixture(
    scope="module", params=[pytest.param(name, marks=MARKS.get(name, ())) for name in CASES]
)
def case(request):
    return CASES[request.param]


@pytest.fixture(scope="module")
def artifact(case, compile_model):
    targets = ",".join(host_targets())
    return compile_model(
        MODELS / f"{case.model}.tb", "--target", targets, *case.options, batch=BATCH
    )


@pytest.fixture(scope="module")
def reference(case):
    """Maps a seed to its starting point, and to PyTorch's outcomes in f32 and in f64."""

    @functools.cache
    def compute(seed):
        network, images, labels = draw(case.recipe, BATCH, seed)
        more_images, more_labels = case.recipe.random_batch(case.short_batch)
        images, labels = torch.cat([images, more_images]), torch.cat([labels, more_labels])
        start = Start(network, images, labels, BATCH)
        dtypes = torch.float32, torch.float64
        return start, *(train_in_pytorch(case.recipe, start, dtype) for dtype in dtypes)

    return compute


def test_training_agrees_with_pytorch(case, artifact, reference, cpu_target, tmp_path):
    # The first update has no ties, so it must agree in every tensor from every starting point.
    # The later ones meet a few, and chance decides which program they hurt more. A mistake, unlike
    # a tie, shows from every starting point, so the last weights need to agree from only one.
    misses = []
    for seed in range(STARTING_POINTS):
        start, theirs, exact = reference(seed)
        ours = train_in_tb(case.recipe, start, artifact, cpu_target, tmp_path / str(seed))

        def errors(part, outcomes=(ours, theirs), exact=exact):
            return [relative_errors(getattr(o, part), getattr(exact, part)) for o in outcomes]

        assert ours.rates == pytest.approx(exact.rates, rel=1e-6)
        assert ours.gradients.keys() == exact.gradients.keys()
        assert excesses(*errors("loss")) == []
        assert excesses(*errors("gradients")) == []
        misses.append(excesses(*map(overall_and_worst, errors("weights"))))
        if not misses[-1]:
            return
    pytest.fail(f"the weights disagree from every starting point: {misses}")


def test_parameter_count(case, artifact):
    published = {"resnet20_v2": 269_467, "resnet50": 25_557_032}[case.model]
    assert sum(weight.numel() for weight in case.recipe.network().parameters()) == published
    assert inspect(artifact)["parameters"] == published


def test_default_settings_are_the_recipes(case, artifact):
    defaults = {name: entry["value"] for name, entry in inspect(artifact)["settings"].items()}
    expected = dataclasses.asdict(type(case.recipe)())
    assert {name: defaults[name] for name in expected} == pytest.approx(expected)
