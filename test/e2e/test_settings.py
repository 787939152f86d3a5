"""The command line, and the settings that a model leaves to it."""

import pytest

from e2e import tiny
from harness import assert_fails, read_summary, tbrun


@pytest.mark.parametrize("rate", [0.001, 0.01, 0.03, 0.256, 0.5])
def test_a_rate_at_launch_equals_one_compiled_in(build, classifier, data, tmp_path, rate):
    tbrun(classifier, "--data", data, "--out", tmp_path / "launch", "--lr", rate)
    tbrun(build(tiny.CLASSIFIER, default_lr=rate), "--data", data, "--out", tmp_path / "built")
    assert tiny.weight_bytes(tmp_path / "launch") == tiny.weight_bytes(tmp_path / "built")


@pytest.mark.parametrize("option", ["--lr", "--weight-decay", "--epochs", "--seed"])
def test_each_value_at_launch_takes_effect(classifier, data, trained, tmp_path, option):
    tbrun(classifier, "--data", data, "--out", tmp_path, option, 1)
    assert tiny.weight_bytes(tmp_path) != tiny.weight_bytes(trained)


def test_the_values_in_force_are_recorded(classifier, tmp_path):
    tbrun("--weight_decay=0.5", "--seed", 7, classifier, "--steps=1", "--out", tmp_path)
    assert "epochs=2 lr=0.1 weight_decay=0.5 seed=7" in (tmp_path / "log.txt").read_text()
    assert read_summary(tmp_path)["settings"] == {"epochs": 2, "lr": 0.1, "weight_decay": 0.5}


def test_help_lists_the_models_settings(classifier):
    lines = [" ".join(line.split()) for line in tbrun(classifier, "--help").stdout.splitlines()]
    assert "--lr 0.1 Peak rate." in lines
    assert "--weight-decay 0.001" in lines
    assert "--data PATH" in tbrun("--help").stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--weight-decy", "0"], "did you mean `--weight-decay`?"),
        (["--epoch", "1"], "did you mean `--epochs`?"),
        (["--thraeds", "1"], "did you mean `--threads`?"),
        (["--batch", "64"], "tbc compile -D batch=64"),
        (["--lr"], "--lr needs a value"),
        (["--lr", "nan"], "--lr takes a number"),
        (["--epochs", "0"], "--epochs must be above 0"),
        (["--steps", "-1"], "--steps"),
        (["--threads", "0"], "--threads"),
        (["--log-every", "0"], "--log-every"),
        (["--max-memory", "lots"], "--max-memory"),
        (["--mode", "test"], "--mode"),
        (["--device", "cuda"], "--device cpu"),
        (["--data", ""], "the value is empty"),
        (["--data", "absent"], "absent"),
        (["--init", "absent.safetensors"], "absent.safetensors"),
        (["extra"], "extra"),
    ],
)
def test_a_bad_option_fails_before_anything_is_written(classifier, tmp_path, options, message):
    result = tbrun(classifier, "--out", "run", *options, check=False, cwd=tmp_path)
    assert_fails(result, message)
    assert not list(tmp_path.iterdir())
