"""U-Net trains as its PyTorch version does, and scores and predicts as NumPy says it should."""

import dataclasses
import functools

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from e2e.tiny import read_predictions
from harness import MODELS, host_targets, inspect, read_summary, shared_data, tbrun
from parity.agreement import Start, assert_agrees, train_in_pytorch
from parity.starting_point import move_off_ties
from peers.unet_industrial import UNetRecipe

MODEL = MODELS / "unet_industrial.tb"
BATCH = 3
SIDE = 32
SUFFIXES = "_05", "_125", "_25", "", "_75", "_85", "_95", "_99"
THRESHOLDS = 0.05, 0.125, 0.25, 0.5, 0.75, 0.85, 0.95, 0.99


@dataclasses.dataclass(frozen=True)
class SmallRecipe(UNetRecipe):
    """Its epoch is a whole batch and a short one."""

    image_size = SIDE
    epoch_size: int = BATCH + 2

    def rate(self, epoch, batch):
        return super().rate(2 * epoch, batch)


# Three updates show the centring, the decay and the schedule.
BRISK = SmallRecipe(lr=1e-3, decay_steps=2, rmsprop_decay=0.5, weight_decay=0.1, epochs=2)


class MaskedStart(Start):
    def tensors(self):
        images, masks = (x.permute(0, 2, 3, 1).contiguous() for x in (self.images, self.labels))
        return {"images": images, "masks": masks, "defective": (masks.amax((1, 2, 3)) > 0).int()}


@pytest.fixture(scope="module")
def artifact(compile_model):
    targets = ",".join(host_targets())
    options = {"batch": BATCH, "image_size": SIDE, "predict_masks": "true"}
    return compile_model(MODEL, "--target", targets, **options)


@functools.cache
def reference(recipe, term, seed):
    torch.manual_seed(seed)
    network = recipe.network()
    images, masks = recipe.random_batch(recipe.epoch_size)
    if term == "dice":
        # Nearly all is a defect, and is found.
        masks = 1 - masks
        network.output.logits.bias.detach().fill_(2)
    network.output.logits.weight.detach().mul_(0.3)
    move_off_ties(network, images[:BATCH])

    logits = network(images[:BATCH])
    entropy = torch.nn.functional.binary_cross_entropy_with_logits(logits, masks[:BATCH])
    assert (recipe.loss(logits, masks[:BATCH]) == entropy) == (term == "entropy")
    start = MaskedStart(network, images, masks, BATCH)
    return start, *(train_in_pytorch(recipe, start, t) for t in (torch.float32, torch.float64))


@pytest.mark.parametrize("term", ["entropy", "dice"])
def test_training_agrees_with_pytorch(artifact, term, cpu_target, tmp_path):
    assert_agrees(BRISK, functools.partial(reference, BRISK, term), artifact, cpu_target, tmp_path)


def test_parameters_and_settings_are_the_recipes(artifact):
    facts = inspect(artifact)
    parameters = list(UNetRecipe().network().parameters())
    assert len(parameters) == 46
    assert sum(weight.numel() for weight in parameters) == facts["parameters"] == 1_850_305
    defaults = {name: entry["value"] for name, entry in facts["settings"].items()}
    assert defaults == pytest.approx(dataclasses.asdict(UNetRecipe()) | {"threshold": 0.5})


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    """Options for tbrun, and the probabilities and masks of 7 images, of which 3 are clean."""
    folder = tmp_path_factory.mktemp("scene")
    torch.manual_seed(0)
    network = SmallRecipe().network().requires_grad_(False)
    images, masks = SmallRecipe().random_batch(7)
    images *= torch.tensor([1, 0.1, 0.6, 0.3, 0.2, 0.02, 0.45])[:, None, None, None]
    # The images' largest logits then lie on both sides of each threshold.
    network.output.logits.weight *= 14 / network(images).max()
    network.output.logits.bias -= 4
    masks *= torch.rand_like(masks) * torch.tensor([1, 1, 0, 1, 0, 0, 1])[:, None, None, None]
    save_file(network.state_dict(), folder / "init.safetensors")
    save_file(MaskedStart(network, images, masks, BATCH).tensors(), folder / "data.safetensors")
    options = ["--init", folder / "init.safetensors", "--data", folder / "data.safetensors"]
    return options, network(images).sigmoid().numpy()[:, 0], masks.numpy()[:, 0]


@pytest.mark.parametrize("ranks", [None, 2])
def test_every_image_counts_once_in_each_metric(artifact, scene, ranks, tmp_path):
    options, p, masks = scene
    defective = masks.max((1, 2)) > 0
    expected = {"samples": 7}
    for suffix, threshold in zip(SUFFIXES, THRESHOLDS, strict=True):
        found, truth = p > threshold, masks > threshold
        sizes = found.sum((1, 2)) + truth.sum((1, 2))
        dice = (2 * (found & truth).sum((1, 2)) + 1e-5) / (sizes + 1e-5)
        expected[f"dice{suffix}"] = dice.mean()
        expected[f"tpr{suffix}"] = found.any((1, 2))[defective].mean()
        expected[f"tnr{suffix}"] = 1 - found.any((1, 2))[~defective].mean()
        if threshold == 0.5:
            expected["defect_dice"] = dice[defective].mean()
    assert expected["tpr_05"] > expected["tpr_99"]
    assert expected["tnr_05"] < expected["tnr_99"]

    tbrun(artifact, "--mode", "eval", *options, "--out", tmp_path, ranks=ranks)
    scores = read_summary(tmp_path)["eval"]
    del scores["loss"]
    assert scores == pytest.approx(expected, rel=1e-5)


def test_predictions_say_where_the_defects_are(artifact, scene, tmp_path):
    options, p, _ = scene
    tbrun(artifact, "--mode", "predict", *options, "--threshold", 0.9, "--out", tmp_path)
    lines = read_predictions(tmp_path)
    assert {line["defective"] for line in lines} == {True, False}
    for line, expected in zip(lines, p, strict=True):
        np.testing.assert_allclose(line["mask"], expected, atol=1e-4)
        rows, columns = np.nonzero(expected > 0.9)
        assert (line["defective"], line["area"]) == (len(rows) > 0, len(rows))
        assert line["probability"] == np.max(line["mask"])
        if line["defective"]:
            assert line["box"] == [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
        else:
            assert line["box"] == [0, 0, 0, 0]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["Class1", "Class2", "Class4"])
def test_it_fits_the_defective_images_of_the_dagm_sample(compile_model, name, tmp_path):
    data = shared_data(f"dagm/{name}")
    artifact = compile_model(MODEL, "--target", "cpu", image_size=128, batch=3)
    options = ["--data", data, "--eval-data", data / "Train", "--epochs", 2]
    tbrun(artifact, *options, "--out", tmp_path, timeout=3600)
    scores = read_summary(tmp_path)["eval"]
    assert scores["defect_dice"] > 0.7
    assert scores["tpr"] == 1
