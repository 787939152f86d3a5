"""The moving average of the weights has its own evaluation and its own file."""

import numpy as np
import pytest

from e2e import tiny
from harness import assert_fails, inspect, read_metrics, read_summary, tbrun

AVERAGES = "weights_ema.safetensors"


@pytest.fixture
def averaging(compile_model):
    return compile_model(tiny.CLASSIFIER, "--target", "cpu", "--ema")


def test_it_is_evaluated_and_saved_beside_the_weights(runner, data, tmp_path):
    options = ["--data", data, "--eval-data", data, "--ema-decay", 0.9, "--out", tmp_path]
    options += ["--keep-best", "max:ema_top1"]
    result = runner(tiny.CLASSIFIER, "--ema")(*options, ranks=2)
    samples, found = tiny.samples(103), read_summary(tmp_path)["eval"]
    for prefix, name in [("", "weights.safetensors"), ("ema_", AVERAGES)]:
        weights = tiny.read_weights(tmp_path, name)
        assert found[f"{prefix}top1"] == tiny.top1(weights, samples)
        assert found[f"{prefix}loss"] == pytest.approx(tiny.mean_loss(weights, samples), rel=1e-5)
    assert found["ema_loss"] > 1.05 * found["loss"]
    assert read_metrics(tmp_path)[-1]["eval"] == found
    assert "ema_top1" in result.stdout


def test_it_leaves_training_alone(averaging, data, trained, tmp_path):
    tbrun(averaging, "--data", data, "--eval-data", data, "--out", tmp_path)
    assert tiny.weight_bytes(tmp_path) == tiny.weight_bytes(trained)
    assert not (trained / AVERAGES).exists()


def test_it_starts_from_the_loaded_weights(averaging, trained, tmp_path):
    tbrun(averaging, "--init", trained / "weights.safetensors", "--steps", 0, "--out", tmp_path)
    assert (tmp_path / AVERAGES).read_bytes() == tiny.weight_bytes(trained)


def test_evaluating_a_file_gives_that_file_alone(averaging, data, trained, tmp_path):
    options = ["--mode", "eval", "--data", data, "--init", trained / "weights.safetensors"]
    tbrun(averaging, *options, "--out", tmp_path)
    assert read_summary(tmp_path)["eval"] == read_summary(trained)["eval"]


def test_its_file_has_the_frozen_weights_too(compile_model, tmp_path):
    artifact = compile_model(tiny.CLASSIFIER, "--target", "cpu", "--ema", "--freeze", "hidden")
    tbrun(artifact, "--steps", 2, "--out", tmp_path)
    weights, averages = tiny.read_weights(tmp_path), tiny.read_weights(tmp_path, AVERAGES)
    same = {name for name, weight in weights.items() if np.array_equal(weight, averages[name])}
    assert same == {"hidden.weight", "hidden.bias"}


@pytest.mark.parametrize("decay", [-0.1, 1.5])
def test_a_decay_that_is_no_fraction_is_refused(averaging, decay):
    assert_fails(tbrun(averaging, f"--ema-decay={decay}", check=False), "--ema-decay must")


@pytest.mark.parametrize(("option", "flag"), [("--ema-decay", "--ema"), ("--clip-norm", "--clip")])
def test_a_setting_that_was_not_compiled_in_names_its_flag(classifier, option, flag):
    assert_fails(tbrun(classifier, option, 0.5, check=False), option, f"tbc compile {flag}")


def test_a_model_can_ask_for_it(build):
    source = tiny.CLASSIFIER.read_text().replace("import nn,", "import ema, clipping, nn,")
    assert inspect(build(source))["settings"].keys() >= {"ema_decay", "clip_norm"}
