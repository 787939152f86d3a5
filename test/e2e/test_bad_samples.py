"""Damaged samples are named, and are skipped within a budget as if they were not there."""

import re
import shutil

import numpy as np
import pytest

from e2e import tiny
from harness import assert_fails, read_metrics, read_summary, tbrun

CAUSES = {
    "train/dark/03.png": "the PNG is truncated",
    "train/dark/04.png": "the file is empty",
    "train/light/10.png": "neither a JPEG nor a PNG",
    "val/light/00.png": "No such file",
}


@pytest.fixture(scope="module")
def damaged(images, tmp_path_factory):
    root = shutil.copytree(images, tmp_path_factory.mktemp("damaged") / "images")
    truncated, empty, text, lost = (root / name for name in CAUSES)
    truncated.write_bytes(truncated.read_bytes()[:-200])
    empty.write_bytes(b"")
    text.write_text("<html>404</html>")
    lost.unlink()
    lost.symlink_to("elsewhere.png")
    return root


def assert_each_named_once(text, root):
    for name, cause in CAUSES.items():
        (line,) = (line for line in text.splitlines() if str(root / name) in line)
        assert cause in line


def with_bad_labels(tensors, rows, path):
    labels = tensors["labels"].copy()
    labels[rows] = np.resize([-1, 3, 2**40], len(rows))
    return tiny.save(tensors | {"labels": labels}, path)


@pytest.mark.parametrize("ranks", [None, 2])
def test_by_default_the_run_fails(convnet, damaged, ranks):
    result = tbrun(convnet, "--data", damaged, ranks=ranks, check=False)
    assert_fails(result, damaged / "train", "--check-data", "--max-bad-samples")


def test_two_ranks_skip_in_step_and_count_each_once(convnet, damaged, tmp_path):
    options = ["--data", damaged, "--epochs", 3, "--check-replicas", "--out", tmp_path]
    result = tbrun(convnet, *options, "--max-bad-samples", 4, ranks=2)
    assert_each_named_once(result.output, damaged)
    assert "skipped 4 bad samples" in result.output
    summary = read_summary(tmp_path)
    assert (summary["bad_samples"], summary["steps"], summary["skipped_steps"]) == (4, 6, 0)
    assert (summary["samples"], summary["eval"]["samples"]) == (3 * 19, 9)


def test_one_too_many_fails(convnet, damaged):
    result = tbrun(convnet, "--data", damaged, "--max-bad-samples", 3, ranks=2, check=False)
    assert_fails(result, "val/light/00.png", "4 bad samples", "allows 3")


def test_a_resumed_run_keeps_the_count(convnet, damaged, tmp_path):
    options = [convnet, "--data", damaged, "--max-bad-samples", 4, "--out"]
    tbrun(*options, tmp_path / "whole")
    first = tbrun(*options, tmp_path / "broken", "--steps", 4)
    second = tbrun(*options, tmp_path / "broken")
    assert_each_named_once(first.output + second.output, damaged)
    assert read_summary(tmp_path / "broken")["bad_samples"] == 4
    assert tiny.weight_bytes(tmp_path / "broken") == tiny.weight_bytes(tmp_path / "whole")


@pytest.mark.parametrize("is_removed", [False, True])
def test_mended_samples_give_their_budget_back(convnet, images, tmp_path, is_removed):
    root = shutil.copytree(images, tmp_path / "images")
    first, second = root / "train/dark/03.png", root / "train/light/04.png"
    options = [convnet, "--data", root, "--max-bad-samples", 1, "--out", tmp_path / "run"]
    whole = first.read_bytes()
    first.write_bytes(bytes(len(whole)))
    tbrun(*options, "--epochs", 1, ranks=2)
    if is_removed:
        first.unlink()
        options += ["--allow-change", "data"]
    else:
        first.write_bytes(whole)
    second.write_bytes(bytes(second.stat().st_size))
    assert f"1 of at most 1: {second}" in tbrun(*options, "--epochs", 2, ranks=2).stderr
    assert read_summary(tmp_path / "run")["bad_samples"] == 1


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_skipped_samples_count_for_nothing(resnet, tmp_path, device):
    """The run equals one on the good samples alone, batch norm included."""
    # All in the last rank's last batch, so that without them no other sample changes its batch.
    tensors, rows = tiny.pictures(16), [12, 13, 15]
    holed = with_bad_labels(tensors, rows, tmp_path / "holed.safetensors")
    rest = {name: np.delete(tensor, rows, 0) for name, tensor in tensors.items()}
    for data in (holed, tiny.save(rest, tmp_path / "good.safetensors")):
        options = ["--data", data, "--eval-data", data, "--steps", 2, "--max-bad-samples", 3]
        resnet.run(*options, "--device", device, "--out", tmp_path / data.stem, ranks=2)
    found, expected = (tiny.read_weights(tmp_path / run) for run in ("holed", "good"))
    for name in expected:
        np.testing.assert_allclose(found[name], expected[name], rtol=1e-4, atol=1e-6, err_msg=name)
    summary = read_summary(tmp_path / "holed")
    assert (summary["bad_samples"], summary["samples"]) == (3, 13)
    assert summary["eval"] == pytest.approx(read_summary(tmp_path / "good")["eval"], rel=1e-4)


def test_losses_and_metrics_are_those_of_the_good_samples(classifier, tmp_path):
    tensors, rows = tiny.samples(16), [0, 7, 9]
    data = with_bad_labels(tensors, rows, tmp_path / "data.safetensors")
    good = {name: np.delete(tensor, rows, 0) for name, tensor in tensors.items()}
    options = ["--data", data, "--eval-data", data, "--max-bad-samples", 3, "--lr", 0]
    tbrun(classifier, *options, "--steps", 1, "--out", tmp_path / "run", ranks=2)
    weights, summary = tiny.read_weights(tmp_path / "run"), read_summary(tmp_path / "run")
    assert summary["loss"] == pytest.approx(tiny.mean_loss(weights, good), rel=1e-5)
    assert summary["eval"]["top1"] == pytest.approx(tiny.top1(weights, good))


def test_a_step_of_nothing_but_bad_samples_leaves_the_statistics_alone(resnet, tmp_path):
    data = with_bad_labels(tiny.pictures(8), [4, 5, 6, 7], tmp_path / "data.safetensors")
    options = ["--data", data, "--device", "cpu", "--max-bad-samples", 4]
    for steps in (1, 2):
        resnet.run(*options, "--steps", steps, "--out", tmp_path / str(steps))
    before, after = (tiny.read_weights(tmp_path / steps) for steps in "12")
    statistics = [name for name in before if "running" in name]
    assert statistics
    assert all(np.array_equal(before[name], after[name]) for name in statistics)
    assert all(np.isfinite(tensor).all() for tensor in after.values())
    assert [line.get("skipped") for line in read_metrics(tmp_path / "2")] == [None, None]
    loss = read_summary(tmp_path / "1")["loss"]
    assert [line["loss"] for line in read_metrics(tmp_path / "2")] == [loss, None]
    assert read_summary(tmp_path / "2")["loss"] == loss


def test_predictions_leave_out_the_bad_samples(convnet, images, damaged, tmp_path):
    options = ["--mode", "predict", "--max-bad-samples", 3, "--out"]
    tbrun(convnet, "--data", images / "train", *options, tmp_path / "all")
    tbrun(convnet, "--data", damaged / "train", *options, tmp_path / "good", ranks=2)
    expected = [
        line | {"sample": line["sample"].replace(str(images), str(damaged))}
        for line in tiny.read_predictions(tmp_path / "all")
        if not line["sample"].endswith(tuple(CAUSES))
    ]
    assert len(expected) == 19
    assert tiny.read_predictions(tmp_path / "good") == expected


@pytest.mark.parametrize(("ranks", "threads"), [(None, 3), (2, 1)])
def test_check_data_lists_them_all_without_training(convnet, damaged, tmp_path, ranks, threads):
    options = ["--data", damaged, "--out", tmp_path / "run", "--threads", threads]
    result = tbrun(convnet, *options, "--check-data", ranks=ranks, check=False)
    assert_fails(result, "found 4 bad samples among 32", "--max-bad-samples 4")
    assert_each_named_once(result.stdout, damaged)
    assert not (tmp_path / "run").exists()


def test_check_data_passes_what_a_run_would_accept(convnet, images, damaged):
    assert "found 0 bad samples among 32" in tbrun(convnet, "--data", images, "--check-data").stdout
    tbrun(convnet, "--data", damaged, "--check-data", "--max-bad-samples", 4)
    assert_fails(tbrun(convnet, "--check-data", check=False), "--check-data needs --data")


def test_check_data_lists_records_from_every_rank_in_order(classifier, tmp_path):
    rows = [0, 63, 64, 65, 130, 200, 299]
    data = with_bad_labels(tiny.samples(300), rows, tmp_path / "data.safetensors")
    result = tbrun(classifier, "--data", data, "--check-data", ranks=3, check=False)
    assert_fails(result, "found 7 bad samples among 300")
    assert re.findall(r"bad sample: .*\[(\d+)\]: `labels`", result.stdout) == list(map(str, rows))
