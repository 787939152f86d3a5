"""Ranks and threads divide the work, and leave the results alone."""

import numpy as np
import pytest
from PIL import Image

from e2e import tiny
from harness import MODELS, assert_fails, read_metrics, read_summary, tbc, tbrun


def test_ranks_hold_the_same_weights_after_every_update(convnet, images, tmp_path):
    tbrun(convnet, "--data", images, "--check-replicas", "--epochs", 3, "--out", tmp_path, ranks=2)
    summary = read_summary(tmp_path)
    assert (summary["ranks"], summary["steps"], summary["skipped_steps"]) == (2, 6, 0)


@pytest.mark.parametrize("synthetic", [False, True])
def test_two_ranks_match_one_with_twice_the_batch(build, classifier, data, tmp_path, synthetic):
    # Of the 103 samples, the last step has 7, and none of them is rank 1's.
    options = ["--steps", 14] if synthetic else ["--data", data]
    two, one = tmp_path / "two", tmp_path / "one"
    tbrun(classifier, *options, "--out", two, ranks=2)
    tbrun(build(tiny.CLASSIFIER, batch=16), *options, "--out", one)
    losses = [[line["loss"] for line in read_metrics(out)] for out in (two, one)]
    np.testing.assert_allclose(*losses, rtol=1e-5)
    for name, weight in tiny.read_weights(one).items():
        np.testing.assert_allclose(tiny.read_weights(two)[name], weight, atol=1e-6, err_msg=name)

    # Half of each sum goes out to be added up, and half as the result. Four gradients and three
    # scalars are summed, each padded by up to 64 bytes.
    gradient_bytes = sum(weight.nbytes for weight in tiny.read_weights(one).values())
    assert 0 <= read_summary(two)["bytes_sent_per_step"] - gradient_bytes <= 7 * 64


def test_a_small_models_sums_start_all_through_its_backward_pass():
    options = ["--target", "cpu", "--emit", "scheduled"]
    text = tbc("compile", MODELS / "resnet20_v2.tb", *options).stdout
    gradient = text.partition("@gradient()")[2].partition("func.func")[0]
    before_last_filter, _, rest = gradient.rpartition("tb.conv_filter_grad")
    assert before_last_filter.count("tb.all_reduce_start") >= 6
    assert "tb.all_reduce_wait" not in before_last_filter
    assert "tb.all_reduce_wait" in rest


def test_threads_change_nothing(convnet, images, tmp_path, cpu_target):
    results = set()
    for threads, loaders in [(1, 0), (3, 1), (9, 4)]:
        out = tmp_path / str(threads)
        options = ["--target", cpu_target, "--threads", threads, "--loader-threads", loaders]
        tbrun(convnet, "--data", images, "--out", out, *options)
        summary = read_summary(out)
        assert (summary["target"], summary["threads"]) == (cpu_target, threads - loaders)
        results.add((tiny.weight_bytes(out), summary["loss"], summary["eval"]["loss"]))
    assert len(results) == 1


def test_a_job_repeats_bit_for_bit(convnet, tmp_path):
    for name in "ab":
        tbrun(convnet, "--steps", 5, "--out", tmp_path / name, ranks=3)
    assert tiny.weight_bytes(tmp_path / "a") == tiny.weight_bytes(tmp_path / "b")


def test_samples_that_do_not_divide_are_padded(classifier, tmp_path):
    path = tiny.save(tiny.samples(101), tmp_path / "data.safetensors")
    result = tbrun(classifier, "--data", path, "--out", tmp_path, "--check-replicas", ranks=4)
    assert "has 5 samples, padded with 27" in result.stdout
    assert (read_summary(tmp_path)["steps"], read_summary(tmp_path)["samples"]) == (8, 202)


@pytest.mark.parametrize("records", [[30, 3, 1, 9, 2], [45]])
def test_record_files_may_be_unequal_or_fewer_than_ranks(convnet, tmp_path, records):
    random = np.random.default_rng(0)
    for number, count in enumerate(records, 1):
        rows = random.integers(0, 256, (count, 1 + 3072), dtype=np.uint8)
        rows[:, 0] %= 2
        rows.tofile(tmp_path / f"data_batch_{number}.bin")
    path = tmp_path if len(records) > 1 else tmp_path / "data_batch_1.bin"
    result = tbrun(convnet, "--data", path, "--epochs", 1, "--out", tmp_path / "run", ranks=4)
    assert "has 13 samples, padded with 19" in result.stdout
    assert read_summary(tmp_path / "run")["samples"] == 45


def test_data_too_small_for_one_step_fails_at_the_start(classifier, tmp_path):
    path = tiny.save(tiny.samples(31), tmp_path / "data.safetensors")
    result = tbrun(classifier, "--data", path, "--out", tmp_path / "run", ranks=4, check=False)
    assert_fails(result, "31 samples, too few for one step of 32")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("batch", [8, 32])
@pytest.mark.parametrize("ranks", [1, 2, 4])
def test_evaluation_counts_every_sample_once(build, data, trained, tmp_path, ranks, batch):
    artifact = build(tiny.CLASSIFIER, batch=batch) if batch != 8 else build(tiny.CLASSIFIER)
    options = ["--mode", "eval", "--data", data, "--init", trained / "weights.safetensors"]
    tbrun(artifact, *options, "--out", tmp_path, ranks=ranks)
    weights, samples = tiny.read_weights(trained), tiny.samples(103)
    assert read_summary(tmp_path)["eval"] == {
        "samples": 103,
        "top1": tiny.top1(weights, samples),
        "loss": pytest.approx(tiny.mean_loss(weights, samples), rel=1e-5),
    }


@pytest.fixture
def copies(tmp_path):
    """Two copies of a picture whose 256 pixels all differ."""
    folder = tmp_path / "copies" / "class"
    folder.mkdir(parents=True)
    for name in ("a.png", "b.png"):
        Image.fromarray(np.arange(256, dtype=np.uint8).reshape(16, 16)).save(folder / name)
    return folder.parent


def test_copies_of_a_picture_get_other_crops_on_other_ranks(build, copies, tmp_path):
    crops = {}
    for ranks in (1, 2):
        out = tmp_path / str(ranks)
        tbrun(build(tiny.DRAWS), "--mode", "predict", "--data", copies, "--out", out, ranks=ranks)
        crops[ranks] = [line["crop"] for line in tiny.read_predictions(out)]
    assert crops[2][0] != crops[2][1]
    assert crops[2] == crops[1]


def test_each_epoch_gets_other_crops(build, copies, tmp_path):
    tbrun(build(tiny.DRAWS), "--data", copies, "--epochs", 4, "--out", tmp_path, ranks=2)
    assert len({round(line["loss"], 3) for line in read_metrics(tmp_path)}) == 4


def test_dropout_differs_between_ranks(build, tmp_path):
    tbrun(build(tiny.DRAWS), "--steps", 1, "--out", tmp_path, ranks=2)
    values, counts = np.unique(tiny.read_weights(tmp_path)["kept"], return_counts=True)
    assert list(values) == [0, 1, 2]
    assert 100 < counts[1] < 156


def test_first_weights_depend_on_the_seed_and_not_on_the_ranks(classifier, tmp_path):
    for name, seed, ranks in [("alone", 1, None), ("two", 1, 2), ("other", 2, None)]:
        tbrun(classifier, "--steps", 0, "--seed", seed, "--out", tmp_path / name, ranks=ranks)
    assert tiny.weight_bytes(tmp_path / "alone") == tiny.weight_bytes(tmp_path / "two")
    assert tiny.weight_bytes(tmp_path / "alone") != tiny.weight_bytes(tmp_path / "other")
