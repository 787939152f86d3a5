"""--accumulate N makes one update of N batches on each rank, on either device."""

import re

import numpy as np
import pytest

from e2e import tiny
from harness import assert_fails, inspect, read_metrics, read_summary, tbrun
from stand_ins import read_reports

# Token 0 is filler.
TAGGER = """
import nn, optim, data
const batch = 1
train {
  input tokens, tags = tensor_set([integers(9, [100]), integers(4, [100])])
  let logits = tokens |> embedding@words(9, 8) |> dense@fc(4)
  let counts = masked(tokens != 0)
  minimize {sum: sum(cross_entropy(logits, tags) * counts), weight: sum(counts)} with sgd(rate: 1)
}
"""

# Has all that depends on how samples fall into batches.
NOISY = """
import nn, optim, schedule, data
const batch = 4
setting epochs = 2
train {
  input x, labels = tensor_set([floats([6]), integers(3)])
  let logits = x |> dense@hidden(16, bias: false) |> batch_norm@bn() |> relu() |> dropout(0.3)
    |> dense@fc(3)
  minimize cross_entropy(logits, labels) with sgd(rate: cosine(global_batch / 160), momentum: 0.9)
}
"""


def assert_same_weights(first, second, name="weights.safetensors"):
    found = tiny.read_weights(first, name)
    for path, weight in tiny.read_weights(second, name).items():
        np.testing.assert_allclose(found[path], weight, rtol=1e-5, atol=1e-6, err_msg=path)


def column(run_directory, key):
    return [line[key] for line in read_metrics(run_directory)]


def test_a_masked_mean_is_over_the_whole_update(runner, build, tmp_path):
    random = np.random.default_rng(0)
    samples = {"tokens": random.integers(1, 9, (2, 100)), "tags": random.integers(0, 4, (2, 100))}
    samples["tokens"][0, 10:] = 0
    data = ["--data", tiny.save(samples, tmp_path / "data.safetensors")]
    whole = tiny.state_after(
        lambda *words: tbrun(build(TAGGER, batch=2), *words), tmp_path / "whole", *data
    )
    accumulated = tiny.state_after(runner(TAGGER), tmp_path / "one", *data, "--accumulate", 2)
    spread = tiny.state_after(runner(TAGGER), tmp_path / "two", *data, ranks=2)
    for state in (accumulated, spread):
        assert state["staged.loss.weight"] == 110
        assert state["log.loss"] == pytest.approx(whole["log.loss"], rel=1e-5)
        for name in ["grad.words.weight", "grad.fc.weight", "grad.fc.bias", "fc.weight"]:
            assert np.linalg.norm(state[name] - whole[name]) < 1e-5 * np.linalg.norm(whole[name])


@pytest.mark.parametrize("samples", [80, 67])
def test_schedules_and_averages_advance_by_updates(runner, compile_model, tmp_path, samples):
    # Ten batches of 8, or nine. The last update has two, or a single short one.
    options = ["--data", tiny.save(tiny.samples(samples), tmp_path / "data.safetensors")]
    options += ["--ema-decay", 0.5, "--out"]
    small, large = tmp_path / "small", tmp_path / "large"
    runner(tiny.CLASSIFIER, "--ema")(*options, small, "--accumulate", 4)
    tbrun(compile_model(tiny.CLASSIFIER, "--target", "cpu", "--ema", batch=32), *options, large)

    assert column(small, "epoch") == [1, 1, 1, 2, 2, 2]
    assert column(small, "lr") == pytest.approx(0.05 * (1 + np.cos(np.pi * np.arange(6) / 6)))
    assert column(small, "loss") == pytest.approx(column(large, "loss"), rel=1e-5)
    assert read_summary(small)["samples"] == 2 * samples
    assert_same_weights(small, large)
    assert_same_weights(small, large, "weights_ema.safetensors")


def test_it_trains_as_more_ranks_do_and_exchanges_once(runner, tmp_path):
    # The last update has 7 samples: one batch and part of a second.
    options = ["--data", tiny.save(tiny.samples(39), tmp_path / "data.safetensors"), "--out"]
    run = runner(NOISY)
    run(*options, tmp_path / "4x1", ranks=4)
    run(*options, tmp_path / "2x2", "--accumulate", 2, "--check-replicas", ranks=2)
    run(*options, tmp_path / "1x4", "--accumulate", 4)
    for name in ("2x2", "1x4"):
        assert column(tmp_path / name, "lr") == column(tmp_path / "4x1", "lr")
        assert_same_weights(tmp_path / name, tmp_path / "4x1")

    for count in (1, 5):
        run("--steps", 2, "--accumulate", count, "--out", tmp_path / str(count), ranks=2)
    once, often = (read_summary(tmp_path / count) for count in "15")
    assert (often["accumulate"], often["samples"]) == (5, 5 * once["samples"])
    assert often["bytes_sent_per_step"] == once["bytes_sent_per_step"] > 0


def test_fewer_ranks_that_accumulate_resume_a_run(build, data, tmp_path):
    options = [build(NOISY), "--data", data, "--out"]
    whole, parts = tmp_path / "whole", tmp_path / "parts"
    tbrun(*options, whole, "--accumulate", 4)
    tbrun(*options, parts, "--steps", 3, ranks=4)
    assert_fails(tbrun(*options, parts, "--accumulate", 2, check=False), "global batch was 16")
    assert "resuming" in tbrun(*options, parts, "--accumulate", 2, ranks=2).stdout
    assert column(parts, "lr") == column(whole, "lr")
    assert read_summary(parts)["samples"] == 2 * 103
    assert_same_weights(parts, whole)


def test_each_batch_has_draws_of_its_own(compile_model, tmp_path):
    source = tiny.DRAWS.read_text().replace("run.ranks / 2", "global_batch / 2")
    shared = source.replace("dropout(kept, 0.5)", "2 * kept * (uniform([256], shared: true) < 0.5)")
    for name, text in [("private", source), ("shared", shared)]:
        artifact = compile_model(text, "--target", "cpu")
        tbrun(artifact, "--steps", 1, "--accumulate", 2, "--out", tmp_path / name)
        assert list(np.unique(tiny.read_weights(tmp_path / name)["kept"])) == [0, 1, 2]


@pytest.mark.parametrize(
    ("value", "message"),
    [(0, "1 or more"), (-2, "1 or more"), (1.5, "whole number"), (2**62, "at most")],
)
def test_a_count_that_cannot_work_is_refused(classifier, data, value, message):
    result = tbrun(classifier, "--data", data, f"--accumulate={value}", check=False)
    assert_fails(result, "--accumulate", message)


def test_evaluation_is_not_affected(classifier, data, trained, tmp_path):
    options = ["--mode", "eval", "--data", data, "--init", trained / "weights.safetensors"]
    tbrun(classifier, *options, "--accumulate", 4, "--out", tmp_path)
    assert read_summary(tmp_path)["eval"] == read_summary(trained)["eval"]


def test_a_run_reserves_memory_for_one_exchange(compile_model):
    artifact = compile_model(tiny.CLASSIFIER, "--target", "cpu", width=200_000)
    gradient_bytes = 4 * inspect(artifact)["parameters"]

    def mebibytes(*options, **launch):
        output = tbrun(artifact, "--steps", 0, "--threads", 1, *options, **launch).stdout
        return float(re.search(r"memory: about ([\d.]+) MiB", output)[1])

    alone = mebibytes()
    for options in ([], ["--accumulate", 2]):
        assert mebibytes(*options, ranks=2) - alone == pytest.approx(
            2 * gradient_bytes / 2**20, abs=2
        )


def test_the_exchange_overlaps_the_last_backward_pass(compile_cuda, tmp_path):
    options = ["--steps", 1, "--accumulate", 2, "--collectives", "nccl"]
    compile_cuda(tiny.WIDE).run(*options, report=tmp_path / "report")
    first, last, _ = read_reports(tmp_path / "report")[0]["launches"]
    assert first["nccl_overlapped"] == 0
    assert last["nccl_overlapped"] >= 2


def test_verify_compares_the_entry_points_that_accumulate(resnet, pictures):
    options = ["--verify", "--data", pictures, "--accumulate", 3, "--steps", 2]
    table = resnet.run(*options).stdout
    for row in ("accumulate +products", "accumulate_last +gradients", "update +variables"):
        assert re.search(rf"^{row} +[1-9]", table, re.MULTILINE)
    result = resnet.run(*options, fault="wgrad:2", check=False)
    assert_fails(result, "`accumulate` of step 1", "`grad.block2.conv1.weight`")
