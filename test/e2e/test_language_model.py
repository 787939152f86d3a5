"""A small PTB LSTM, from text files to perplexity."""

import math

import numpy as np
import pytest

from e2e import tiny
from harness import MODELS, assert_fails, read_metrics, read_summary, shared_data, tbrun

MODEL = MODELS / "ptb_lstm.tb"
SMALL = {"batch": 3, "seq_len": 4, "hidden_size": 12, "vocabulary": 9}
SMALL_OPTIONS = [word for name, value in SMALL.items() for word in ("-D", f"{name}={value}")]


@pytest.fixture(scope="module")
def model(build):
    return build(MODEL, **SMALL)


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """Each line counts up to 7, so only its first word is a surprise."""
    folder = tmp_path_factory.mktemp("ptb")
    random = np.random.default_rng(0)
    for split, count in ("train", 100), ("valid", 21):
        lines = (" ".join(map(str, range(first, 8))) for first in random.integers(0, 4, count))
        (folder / f"ptb.{split}.txt").write_text("".join(f" {line} \n" for line in lines))
    return folder


def test_it_learns(build, corpus, tmp_path):
    # Two narrow layers pass so little of their input at first that they take long to start.
    model = build(MODEL, **SMALL | {"hidden_size": 32, "num_layers": 1})
    tbrun(model, "--data", corpus, "--epochs", 8, "--keep-prob", 1, "--out", tmp_path)
    assert read_metrics(tmp_path)[0]["loss"] < SMALL["seq_len"] * math.log(9) + 0.1
    # Four first words in lines of 7.5 allow no less than 4 ** (1 / 7.5), which is 1.2.
    assert 1.15 < read_summary(tmp_path)["eval"]["perplexity"] < 1.5


@pytest.mark.parametrize("ranks", [None, 2])
def test_perplexity_counts_every_word_but_the_first(model, corpus, ranks, tmp_path):
    # With only a bias left, each word has a probability of its own wherever it stands.
    tbrun(model, "--steps", 1, "--out", tmp_path / "start")
    weights = {name: 0 * value for name, value in tiny.read_weights(tmp_path / "start").items()}
    chances = np.arange(1, 10) / 45
    weights["decoder.bias"] = np.float32(np.log(chances))
    init = tiny.save(weights, tmp_path / "weights.safetensors")
    tbrun(
        model,
        "--mode=eval",
        "--data",
        corpus,
        "--init",
        init,
        "--out",
        tmp_path / "run",
        ranks=ranks,
    )

    train, valid = (
        (corpus / f"ptb.{split}.txt").read_text().replace("\n", "<eos>").split()
        for split in ("train", "valid")
    )
    order = sorted(set(train), key=lambda word: (-train.count(word), word))
    expected = np.exp(-np.mean([np.log(chances[order.index(word)]) for word in valid[1:]]))
    perplexity = read_summary(tmp_path / "run")["eval"]["perplexity"]
    assert perplexity == pytest.approx(expected, rel=1e-6)


def test_a_run_resumes_with_its_recurrent_state(model, corpus, tmp_path):
    command = [model, "--data", corpus, "--epochs", 2]
    tbrun(*command, "--out", tmp_path / "whole", ranks=2)
    tbrun(*command, "--out", tmp_path / "broken", "--steps", 40, ranks=2)
    assert "resum" in tbrun(*command, "--out", tmp_path / "broken", ranks=2).output
    assert tiny.weight_bytes(tmp_path / "broken") == tiny.weight_bytes(tmp_path / "whole")


def test_a_run_goes_on_with_another_cut_only_if_allowed(build, model, corpus, tmp_path):
    options = ["--data", corpus, "--out", tmp_path]
    tbrun(model, *options, "--steps", 3)
    other = [build(MODEL, **SMALL | {"batch": 1}), *options, "--steps", 6, "--accumulate", 3]
    assert_fails(tbrun(*other, check=False), "--allow-change data")
    assert "starts afresh: lstm.0.h" in tbrun(*other, "--allow-change", "data").stderr


def test_an_epoch_cannot_end_between_the_rows_of_a_batch(model, corpus):
    assert_fails(tbrun(model, "--data", corpus, "--epoch-size", 10, check=False), "has 3 rows")


@pytest.mark.parametrize("precision", ["f32", "bf16"])
def test_a_gpu_agrees_with_the_cpu(compile_cuda, corpus, precision):
    model = compile_cuda(MODEL, "--precision", precision, *SMALL_OPTIONS)
    assert "backward products" in model.run("--verify", "--data", corpus, "--steps", 2).output


def test_too_many_words_name_the_constant(model, tmp_path):
    (tmp_path / "words.txt").write_text(" ".join("abcdefghijklmnopqrst"))
    result = tbrun(model, "--data", tmp_path / "words.txt", check=False)
    assert_fails(result, "21 different words", "-D vocabulary=21")


@pytest.mark.slow
def test_one_epoch_of_the_treebank(build, tmp_path):
    tbrun(
        build(MODEL), "--data", shared_data("ptb"), "--epochs", 1, "--out", tmp_path, timeout=7200
    )
    summary = read_summary(tmp_path)
    assert summary["steps"] == 1327
    assert summary["eval"]["perplexity"] <= 220
