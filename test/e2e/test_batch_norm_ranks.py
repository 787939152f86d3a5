"""Batch norm on several ranks: one set of running statistics and, if asked, one of the batch's."""

import re

import numpy as np
import pytest

from e2e import tiny
from harness import assert_fails, read_metrics, read_summary, tbrun

SYNC = ("-D", "sync_batch_norm=true")


def test_all_ranks_evaluate_the_weights_that_are_saved(runner, pictures, tmp_path):
    run = runner(tiny.RESNET, "--precision", "f32")
    options = ["--data", pictures, "--eval-data", pictures, "--check-replicas"]
    run(*options, "--out", tmp_path / "train", ranks=2)
    init = tmp_path / "train" / "weights.safetensors"
    run("--mode", "eval", "--data", pictures, "--init", init, "--out", tmp_path / "eval")
    logged = read_metrics(tmp_path / "train")[-1]["eval"]
    assert read_summary(tmp_path / "eval")["eval"] == pytest.approx(logged, rel=1e-6)


# In its last step rank 1 has no sample of the 19, and one of the 21.
@pytest.mark.parametrize("samples", [19, 21])
def test_synchronised_ranks_match_one_with_all_the_samples(runner, build, tmp_path, samples):
    data = tiny.save(tiny.pictures(samples), tmp_path / "data.safetensors")
    options = ["--data", data, "--steps", 3, "--check-replicas", "--out"]
    tbrun(build(tiny.RESNET, batch=8), *options, tmp_path / "one")
    runner(tiny.RESNET, *SYNC)(*options, tmp_path / "two", ranks=2)
    losses = [[line["loss"] for line in read_metrics(tmp_path / name)] for name in ("one", "two")]
    np.testing.assert_allclose(*losses, rtol=1e-5)
    found = tiny.read_weights(tmp_path / "two")
    for name, weight in tiny.read_weights(tmp_path / "one").items():
        np.testing.assert_allclose(found[name], weight, atol=1e-5, rtol=0, err_msg=name)


def test_ranks_with_unequal_batches_agree_on_the_loss_scale(compile_model, tmp_path):
    # Each update has two batches, and in the last rank 0 has four samples and rank 1 has one.
    options = ["--data", tiny.save(tiny.samples(29), tmp_path / "data.safetensors")]
    options += ["--accumulate", 2, "--out"]
    source = tiny.CLASSIFIER.read_text().replace("|> relu()", "|> batch_norm@bn() |> relu()")
    tbrun(compile_model(source, "--target", "cpu"), *options, tmp_path / "one")
    scaled = compile_model(source, "--target", "cpu", *SYNC, "--loss-scale", "1024", batch=4)
    tbrun(scaled, *options, tmp_path / "two", ranks=2)
    found = tiny.read_weights(tmp_path / "two")
    for name, weight in tiny.read_weights(tmp_path / "one").items():
        np.testing.assert_allclose(found[name], weight, atol=1e-5, rtol=0, err_msg=name)


def test_verify_takes_it_in_mixed_precision(compile_cuda):
    model = compile_cuda(tiny.RESNET, *SYNC, "--ema", "--clip", "--precision", "bf16")
    table = model.run("--verify", "--steps", 1).stdout
    for row in ("gradient +gradients", "eval_ema +products"):
        assert re.search(rf"^{row} +[1-9]", table, re.MULTILINE)


# Each rank's own samples are all alike, so only statistics over both make anything negative.
ROOTED = """\
import nn, optim, data
const batch = 2
setting epochs = 20
fn root(x) { sqrt(x + 0.5) }
train {
  input x = tensor_set([floats([1])])
  minimize x |> batch_norm@bn(sync: true) |> root@root() |> dense@fc(1) with sgd(rate: 0.01)
}
"""


def test_the_search_for_a_nan_sums_over_the_ranks_too(runner, tmp_path):
    data = tiny.save({"x": np.float32([[3], [3], [1], [1]])}, tmp_path / "data.safetensors")
    result = runner(ROOTED)("--data", data, "--max-skipped-steps", 0, ranks=2, check=False)
    assert_fails(result, "on rank 1 with NaN in a result of layer")


DEEP = """
import nn, optim, data
const batch = 2
train {
  input x = tensor_set([floats([4, 4, 3])])
  let y = fold(range(20), x + 1, fn(y, i) { batch_norm@"{i}"(y) })
  minimize (y - x) ** 2 with sgd(rate: 0.1)
}
"""


def test_a_rank_with_only_padding_spoils_no_update(build, tmp_path):
    x = np.random.default_rng(0).standard_normal((5, 4, 4, 3), np.float32)
    data = tiny.save({"x": x}, tmp_path / "data.safetensors")
    tbrun(build(DEEP), "--data", data, "--out", tmp_path / "run", ranks=2)
    assert [line.get("skipped", False) for line in read_metrics(tmp_path / "run")] == [False, False]
