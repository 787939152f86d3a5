"""A run that diverges names the first tensor that is not finite, on either device."""

import numpy as np
import pytest
from safetensors.numpy import load_file

from e2e import tiny
from e2e.jobs import checkpoint_path
from harness import assert_fails, read_metrics, read_summary, tbrun

# A negative first input makes a NaN in the layer `root`, and zero makes one in its gradient alone.
MODEL = """\
import nn, optim, data
const batch = 4
setting epochs = 20
fn checked(x, first) { x * sqrt(first * (1 + x * x)) }
train {
  input x, labels = tensor_set([floats([6]), integers(3)])
  let hidden = x |> dense@first(8) |> checked@root(x[:, :1])
  minimize cross_entropy(hidden |> dense@fc(3), labels) with sgd(rate: 0.01)
}
"""


@pytest.fixture(params=["cpu", "cuda"])
def launch(request, compile_model, compile_cuda):
    def run_model(*arguments, precision="f32", **options):
        if request.param == "cuda":
            return compile_cuda(MODEL, "--precision", precision).run(*arguments, **options)
        artifact = compile_model(MODEL, "--target", "cpu", "--precision", precision)
        return tbrun(artifact, *arguments, **options)

    return run_model


def data_with(value, sample, folder, count=8):
    """Samples are taken in order, so on two ranks the last four are rank 1's."""
    samples = tiny.samples(count)
    samples["x"][:, 0] = 1
    samples["x"][sample, 0] = value
    return tiny.save(samples, folder / "data.safetensors")


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (np.inf, "inf in the input `x` (model.tb:6)"),
        (-1, "NaN in a result of layer `root` (model.tb:4)"),
        (0, "in a gradient of layer `root` (model.tb:4)"),
    ],
)
def test_the_message_names_the_rank_and_the_tensor(launch, tmp_path, value, cause):
    options = ["--data", data_with(value, 6, tmp_path), "--max-skipped-steps", 2]
    result = launch(*options, "--out", tmp_path / "run", ranks=2, check=False)
    weights = tmp_path / "run" / "weights_before_divergence.safetensors"
    assert_fails(result, "up to step 3", "3 steps in a row", "on rank 1 with", cause, weights)
    assert all(np.isfinite(weight).all() for weight in load_file(weights).values())


@pytest.mark.parametrize(
    ("value", "sample", "cause"),
    [
        (np.inf, 6, "rank 1 with inf in the input `x` (model.tb:6), in batch 1 of 3"),
        (-1, 9, "rank 0 with NaN in a result of layer `root` (model.tb:4), in batch 2 of 3"),
    ],
)
def test_each_batch_of_the_update_is_searched(launch, tmp_path, value, sample, cause):
    # The update is the second, and a short one.
    options = ["--data", data_with(value, 32 + sample, tmp_path, 52), "--accumulate", 4]
    result = launch(*options, "--max-skipped-steps", 0, ranks=2, check=False)
    assert_fails(result, "up to step 2", cause)


@pytest.mark.parametrize("batches", [1, 2])
def test_the_first_skip_is_traced_and_the_run_keeps_its_bits(runner, tmp_path, batches):
    samples = tiny.samples(32 * batches)
    samples["x"][8 * batches + 5, 0] = np.nan
    run = runner(tiny.CLASSIFIER.with_name("scaled.tb"), "--precision", "f16")
    options = ["--data", tiny.save(samples, tmp_path / "data.safetensors"), "--loss-scale", 8]
    options += ["--accumulate", batches, "--steps", 4, "--save-every", "never", "--out"]
    traced, resumed = tmp_path / "traced", tmp_path / "resumed"
    warning = "step 2 was skipped: its gradients were not finite; it begins on rank 1 with NaN in"
    assert warning in run(*options, traced, ranks=2).stderr

    # A launch that starts after the skip has had no search.
    run(*options, resumed, "--steps", 2, ranks=2)
    assert "skipped" not in run(*options, resumed, ranks=2).stderr
    np.testing.assert_equal(*(load_file(checkpoint_path(out, 4)) for out in (traced, resumed)))


def test_the_search_leaves_the_state_as_the_skipped_step_found_it(runner, tmp_path):
    samples = tiny.samples(16)
    samples["x"][13, 0] = np.nan
    run = runner(tiny.CLASSIFIER.with_name("scaled.tb"))
    options = ["--data", tiny.save(samples, tmp_path / "data.safetensors"), "--out", tmp_path]
    run(*options, "--steps", 1, ranks=2)
    assert "it begins on rank 1" in run(*options, "--steps", 2, ranks=2).stderr
    np.testing.assert_equal(*(load_file(checkpoint_path(tmp_path, step)) for step in (1, 2)))


def test_weights_that_are_not_finite_are_named_and_not_saved(launch, tmp_path):
    options = ["--data", data_with(1, 0, tmp_path), "--out"]
    launch(*options, tmp_path / "start", "--steps", 0)
    weights = tiny.read_weights(tmp_path / "start")
    weights["fc.bias"][1] = np.nan
    init = tiny.save(weights, tmp_path / "init.safetensors")
    result = launch(*options, tmp_path / "run", "--init", init, check=False)
    assert_fails(result, "NaN in the weight `fc.bias` (model.tb:8)", "were not saved")
    assert not list((tmp_path / "run").glob("weights*"))


def test_skips_that_lower_the_loss_scale_are_only_counted(launch, tmp_path):
    options = ["--data", data_with(0, slice(None), tmp_path), "--max-skipped-steps", 0, "--out"]
    result = launch(*options, tmp_path / "short", "--steps", 3, precision="f16")
    assert "was skipped" not in result.output
    assert "warning: no update was applied" in result.stderr
    assert read_summary(tmp_path / "short")["skipped_steps"] == 3

    # Once the scale is at its floor, they count.
    result = launch(*options, tmp_path / "long", precision="f16", check=False)
    assert_fails(result, "1 step in a row", "in a gradient of layer")
    scales = [line["loss_scale"] for line in read_metrics(tmp_path / "long")]
    assert scales == sorted(set(scales), reverse=True)
    assert len(scales) > 3
