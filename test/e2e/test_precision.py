"""Mixed precision and loss scaling, on the CPU and on the CUDA stand-ins."""

import functools
from pathlib import Path

import numpy as np
import pytest

from e2e import tiny
from e2e.tiny import state_after
from harness import assert_fails, inspect, read_metrics, read_summary, tbrun

SCALED = Path(__file__).parent / "models" / "scaled.tb"
F16 = ("--precision", "f16")


def scales(run_directory):
    return [line["loss_scale"] for line in read_metrics(run_directory)]


@pytest.mark.parametrize("precision", ["bf16", "f16"])
def test_a_model_learns_and_keeps_its_weights_in_f32(runner, data, tmp_path, precision):
    run = runner(tiny.CLASSIFIER, "--precision", precision)
    run("--data", data, "--eval-data", data, "--epochs", 10, "--out", tmp_path)
    weights = tiny.read_weights(tmp_path)
    assert tiny.top1(weights, tiny.samples(103)) > 0.9
    assert read_summary(tmp_path)["eval"]["top1"] > 0.9
    for weight in weights.values():
        assert weight.dtype == np.float32
        assert np.any(weight.astype(np.float16) != weight)


@pytest.mark.parametrize("batches", [1, 2])
def test_an_overflow_on_one_rank_changes_nothing_on_either(runner, tmp_path, batches):
    samples = tiny.samples(24 * batches)
    good = tiny.save(samples, tmp_path / "good.safetensors")
    # Finite in f32, and rank 1's in the first batch of the second step.
    samples["x"][8 * batches + 5, 0] = 1e6
    bad = tiny.save(samples, tmp_path / "bad.safetensors")
    run = functools.partial(runner(SCALED, *F16), ranks=2)
    options = ["--data", bad, "--eval-data", good, "--loss-scale", 8, "--check-replicas"]
    options += ["--accumulate", batches]
    before = state_after(run, tmp_path / "1", *options, "--steps", 1)
    after = state_after(run, tmp_path / "2", *options, "--steps", 2)

    assert before["train.applied"]
    assert not after["train.applied"]
    prefixes = ("hidden.", "bn.", "fc.", "average", "ema.", "carried")
    kept = [name for name in before if name.startswith(prefixes)]
    assert {"bn.running_var", "fc.weight.velocity", "average_input", "carried"} <= set(kept)
    assert {"ema.fc.weight", "ema.bn.running_var"} <= set(kept)
    for name in kept:
        assert after[name].tobytes() == before[name].tobytes(), name
    first, second = (read_summary(tmp_path / step / "run")["eval"] for step in "12")
    assert np.isfinite(second["loss"])
    assert second == first

    # Nor is anything left in rank 1's own state, or in the sums, to spoil the next step.
    assert state_after(run, tmp_path / "3", *options, "--steps", 3)["train.applied"]


def test_clipping_sees_the_unscaled_gradient(runner, data, tmp_path):
    options = ["--data", data, "--steps", 3, "--limit", 0.1]
    plain = state_after(runner(SCALED), tmp_path / "plain", *options, ranks=2)
    assert plain["log.gradient_norm"] > 0.1
    for scale in [1, 1024]:
        run = runner(SCALED, "--loss-scale", "1")
        scaled = state_after(run, tmp_path / str(scale), *options, "--loss-scale", scale, ranks=2)
        assert scaled["log.loss_scale"] == scale
        for name in ["log.gradient_norm", "log.loss", "fc.weight", "hidden.weight.velocity"]:
            np.testing.assert_allclose(scaled[name], plain[name], rtol=1e-6)


def test_a_custom_gradient_sees_the_unscaled_gradient(runner, tmp_path):
    source = SCALED.read_text().replace("relu()", "relu() |> limit_gradient()")
    source += (
        "fn limit_gradient(x) { custom_gradient(x, [x], fn(g) { [clamp(g, -0.05, 0.05)] }) }\n"
    )
    free, plain, scaled = (
        state_after(runner(*build), tmp_path / str(i), "--steps", 1)["grad.hidden.weight"]
        for i, build in enumerate([(SCALED,), (source,), (source, "--loss-scale", "1024")])
    )
    assert np.linalg.norm(plain) < 0.9 * np.linalg.norm(free)
    np.testing.assert_allclose(scaled, plain, rtol=1e-6)


@pytest.mark.parametrize(
    "option",
    ["--loss-scale=0", "--loss-scale=-4", "--loss-scale=1e300", "--loss-scale-interval=-3"],
)
def test_a_scale_that_cannot_work_is_refused(compile_model, option):
    result = tbrun(compile_model(SCALED, "--target", "cpu", *F16), option, check=False)
    assert_fails(result, option.partition("=")[0] + " must")


def test_a_dynamic_scale_falls_until_it_fits_and_then_doubles(runner, data, tmp_path):
    options = ["--loss-scale", 2**24, "--loss-scale-interval", 3, "--max-skipped-steps", 0]
    runner(SCALED, *F16)("--data", data, *options, "--steps", 24, "--out", tmp_path)
    skipped = [line.get("skipped", False) for line in read_metrics(tmp_path)]
    assert skipped[:3] == [True] * 3
    assert read_summary(tmp_path)["skipped_steps"] == sum(skipped)

    expected, good = [2**24], 0
    for was_skipped in skipped[:-1]:
        good = 0 if was_skipped else good % 3 + 1
        expected.append(expected[-1] * (0.5 if was_skipped else 2 if good == 3 else 1))
    assert scales(tmp_path) == expected
    assert np.any(np.diff(expected) > 0)


def test_a_fixed_scale_stays_even_if_it_overflows(runner, tmp_path):
    run = runner(SCALED, *F16, "--loss-scale", "1e9")
    assert_fails(
        run("--steps", 20, "--out", tmp_path, check=False), "diverged", "lower --loss-scale"
    )
    assert set(scales(tmp_path)) == {1e9}


def test_a_resumed_run_takes_a_changed_scale_and_no_other(runner, data, tmp_path):
    run = runner(SCALED, *F16)
    options = ["--data", data, "--loss-scale-interval", 2, "--out", tmp_path]
    for steps, scale in [(3, 4), (5, 4), (8, 2)]:
        run(*options, "--steps", steps, "--loss-scale", scale)
    assert scales(tmp_path) == [4, 4, 8, 8, 16, 2, 2, 4]


def test_the_scale_has_a_floor(runner, tmp_path):
    # The loss is finite and its gradient is not, whatever the scale.
    source = SCALED.read_text().replace("relu()", "relu() |> cusp()")
    source += "fn cusp(x) { x + sqrt(0 * x) }\n"
    result = runner(source, *F16)("--loss-scale", 16, "--steps", 99, "--out", tmp_path, check=False)
    assert_fails(result, "diverged", "step 15", "gradient")
    assert scales(tmp_path)[:6] == [16, 8, 4, 2, 1, 1]
    assert min(scales(tmp_path)) == 1


def test_scaling_saves_the_gradients_that_f16_would_lose(runner, tmp_path):
    source = SCALED.read_text().replace("minimize ", "minimize 1e-8 * ")
    exact, lost, saved = (
        state_after(runner(source, *options), tmp_path / str(i), "--steps", 1)["grad.hidden.weight"]
        for i, options in enumerate(
            [(), (*F16, "--loss-scale", "none"), (*F16, "--loss-scale", "1e8")]
        )
    )
    assert not lost.any()
    assert np.linalg.norm(saved - exact) < 0.01 * np.linalg.norm(exact)


@pytest.mark.parametrize(
    ("options", "defaults"),
    [
        ([], None),
        (["--precision", "bf16"], None),
        ([*F16], (65536, 2000)),
        ([*F16, "--loss-scale", "none"], None),
        ([*F16, "-D", "loss_scale=4096"], (4096, 2000)),
        (["--loss-scale", "dynamic"], (65536, 2000)),
        (["--loss-scale", "128"], (128, 0)),
    ],
)
def test_options_choose_the_scale(compile_model, options, defaults):
    settings = inspect(compile_model(SCALED, "--target", "cpu", *options))["settings"]
    names = [name for name in ["loss_scale", "loss_scale_interval"] if name in settings]
    assert tuple(settings[name]["value"] for name in names) == (defaults or ())


def test_a_model_can_ask_for_scaling(compile_model):
    source = SCALED.read_text().replace("import nn,", "import scaling, nn,")
    assert "loss_scale" in inspect(compile_model(source, "--target", "cpu"))["settings"]
