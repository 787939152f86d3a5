"""The models train as their PyTorch versions do, to within f32 rounding."""

import dataclasses
import functools

import pytest
import torch
from safetensors.torch import save_file

from harness import MODELS, host_targets, inspect, read_metrics, tbrun
from parity.agreement import Start, assert_agrees, train_in_pytorch
from parity.starting_point import draw
from peers.hardnet68 import HarDNetCifar10Recipe, HarDNetImageNetRecipe
from peers.resnet20_v2 import ResNet20Recipe
from peers.resnet50 import Caffe2Recipe, NvidiaRecipe
from peers.resnext101 import ResNeXt101Recipe
from peers.shufflenet import ShuffleNetRecipe, TorchvisionShuffleNetRecipe
from peers.training import Recipe

BATCH = 3


@dataclasses.dataclass(frozen=True)
class Case:
    model: str
    parameters: int
    recipe: Recipe
    options: tuple[str, ...] = ()
    # Samples of a second, short batch, which the second update takes.
    short_batch: int = 0
    # Where the logits' rounding errors are large, either program's loss is the closer by chance.
    logit_scale: float = 1

    def at_size(self, side):
        """The same case on smaller images."""
        resized = type("Resized", (type(self.recipe),), {"image_size": side})
        recipe = resized(**dataclasses.asdict(self.recipe))
        options = (*self.options, "-D", f"image_size={side}")
        return dataclasses.replace(self, recipe=recipe, options=options)


resnet20 = functools.partial(Case, "resnet20_v2", 269_467)
resnet50 = functools.partial(Case, "resnet50", 25_557_032)
hardnet68 = functools.partial(Case, "hardnet68", logit_scale=0.1)

# Decay is raised and the runs are short, so that three updates show the decay and the schedule.
# The deepest networks also get low rates, or their later updates would be chaotic.
RESNEXT = Case(
    "resnext101",
    44_177_704,
    ResNeXt101Recipe(lr=1e-3, weight_decay=10.0, epochs=4, warmup_epochs=1),
)
SHUFFLENET = Case("shufflenet", 2_284_598, ShuffleNetRecipe(lr=1e-6, weight_decay=100.0))
HARDNET = hardnet68(
    16_550_598,
    HarDNetCifar10Recipe(lr=1e-6, weight_decay=100.0, drop_rate=0.0, epochs=4, warmup_epochs=2),
)

CASES = {
    "resnet20": resnet20(ResNet20Recipe()),
    "resnet20-momentum": resnet20(ResNet20Recipe(momentum=0.9, weight_decay=0.02, bn_decay=0.8)),
    "resnet20-short-batch": resnet20(ResNet20Recipe(bn_decay=0.8), short_batch=2),
    "resnet50-nvidia": resnet50(NvidiaRecipe(weight_decay=0.1, epochs=4, warmup_epochs=1)),
    "resnext101-small": RESNEXT.at_size(48),
    "shufflenet-small": SHUFFLENET.at_size(96),
    "hardnet68-small": HARDNET.at_size(66),
}

# At full size PyTorch needs up to minutes of processor time for a starting point in f64.
SLOW_CASES = {
    "resnet50-caffe2": resnet50(Caffe2Recipe(lr=0.002, weight_decay=0.1), ("-D", "recipe=caffe2")),
    "resnext101": RESNEXT,
    "shufflenet": SHUFFLENET,
    "shufflenet-torchvision": Case(
        "shufflenet",
        2_278_604,
        TorchvisionShuffleNetRecipe(lr=1e-6, weight_decay=100.0),
        ("-D", "variant=torchvision"),
    ).at_size(96),
    "hardnet68": HARDNET,
    "hardnet68-imagenet": hardnet68(
        17_565_348,
        HarDNetImageNetRecipe(lr=1e-6, weight_decay=100.0, drop_rate=0.0, epochs=4),
        ("-D", "dataset=imagenet"),
    ).at_size(96),
}


@pytest.fixture(
    scope="module",
    params=[*CASES, *(pytest.param(name, marks=pytest.mark.slow) for name in SLOW_CASES)],
)
def case(request):
    return (CASES | SLOW_CASES)[request.param]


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
        network, images, labels = draw(case.recipe, BATCH, seed, case.logit_scale)
        more_images, more_labels = case.recipe.random_batch(case.short_batch)
        images, labels = torch.cat([images, more_images]), torch.cat([labels, more_labels])
        start = Start(network, images, labels, BATCH)
        dtypes = torch.float32, torch.float64
        return start, *(train_in_pytorch(case.recipe, start, dtype) for dtype in dtypes)

    return compute


def test_training_agrees_with_pytorch(case, artifact, reference, cpu_target, tmp_path):
    assert_agrees(case.recipe, reference, artifact, cpu_target, tmp_path)


def test_parameter_count(case, artifact):
    assert sum(weight.numel() for weight in case.recipe.network().parameters()) == case.parameters
    assert inspect(artifact)["parameters"] == case.parameters


def test_default_settings_are_the_recipes(case, artifact):
    defaults = {name: entry["value"] for name, entry in inspect(artifact)["settings"].items()}
    expected = dataclasses.asdict(type(case.recipe)())
    assert {name: defaults[name] for name in expected} == pytest.approx(expected)


def test_hardnet_sets_mindspores_rate_at_every_step(compile_model, tmp_path):
    program = f"""
        import optim, data, "{MODELS / "hardnet68.tb"}"
        train {{
          input x = tensor_set([floats()])
          param w = 0.0
          minimize w * x with sgd(rate: cifar10_rate())
        }}"""
    # CIFAR-10 makes 195 full batches of 256.
    save_file({"x": torch.zeros(195)}, tmp_path / "data.safetensors")
    options = ["--data", tmp_path / "data.safetensors", "--log-every", 1, "--out", tmp_path / "run"]
    tbrun(compile_model(program, "--target", "cpu", batch=1), *options)
    rates = [record["lr"] for record in read_metrics(tmp_path / "run")]
    expected = {0: 0.0500513, 974: 0.1, 975: 0.0973335, 4875: 0.0258411, 9749: 1.05519e-6}
    assert len(rates) == 9750
    assert {step: rates[step] for step in expected} == pytest.approx(expected, rel=1e-5)
