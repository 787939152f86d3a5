"""The options that say when to evaluate, how long an epoch is, and which steps are timed."""

import pytest

from e2e import tiny
from harness import read_metrics, read_summary, tbrun


@pytest.mark.parametrize(
    ("options", "steps"),
    [
        (["--eval-every", 20], [20, 40, 60, 65]),
        (["--eval-every", "2epochs"], [26, 52, 65]),
        (["--eval-from", 3], [39, 52, 65]),
        (["--eval-every", 10, "--eval-from", 4], [40, 50, 60, 65]),
        (["--eval-every", "never"], []),
        (["--epoch-size", 20], [3, 6, 9, 12, 15]),
    ],
)
def test_evaluations_come_when_asked_for(classifier, data, tmp_path, options, steps):
    tbrun(
        classifier, "--data", data, "--eval-data", data, "--epochs", 5, "--out", tmp_path, *options
    )
    evaluated = [line for line in read_metrics(tmp_path) if "eval" in line]
    assert [line["step"] for line in evaluated] == steps
    assert all(line["eval"]["samples"] == 103 for line in evaluated)
    assert ("eval" in read_summary(tmp_path)) == bool(steps)


def test_short_epochs_go_on_through_the_data(classifier, tmp_path):
    data = tiny.save(tiny.samples(48), tmp_path / "data.safetensors")
    options = [classifier, "--data", data, "--out"]
    tbrun(*options, tmp_path / "whole")
    tbrun(*options, tmp_path / "thirds", "--epoch-size", 16, "--epochs", 6)
    assert tiny.weight_bytes(tmp_path / "thirds") == tiny.weight_bytes(tmp_path / "whole")
    assert read_metrics(tmp_path / "thirds")[-1]["epoch"] == 6


def test_the_first_steps_train_but_are_not_timed(classifier):
    result = tbrun(classifier, "--steps", 10, "--untimed-steps", 6, "--profile")
    assert "the mean of 4 steps" in result.stdout
    assert "benchmark of 10 steps" in result.stdout
