"""`local state` is each rank's own, and passes from each of its batches to the next."""

import numpy as np
import pytest

from e2e import tiny
from harness import read_metrics, read_summary

# A sample's loss is the digits of the samples that its rank took before it.
DIGITS = """
import optim, data
const batch = 1
train {
  input x = tensor_set([floats()])
  local state seen = zeros([batch])
  param w = 0.0
  minimize seen + 0 * w with sgd(rate: 0.1)
  seen := 10 * seen + x
}
"""


@pytest.fixture
def train(runner, tmp_path):
    """Trains on two ranks, of which the first takes the first sample, the third and so on."""

    def run(samples, *options):
        data = tiny.save({"x": np.float32(samples)}, tmp_path / "data.safetensors")
        options = ["--data", data, "--eval-data", data, "--check-replicas", *options]
        state = tiny.state_after(runner(DIGITS), tmp_path / "out", *options, ranks=2)
        return state, read_metrics(tmp_path / "out" / "run")

    return run


def test_each_rank_keeps_its_own(train, tmp_path):
    state, lines = train([1, 2, 3, 4, 5, 6])
    assert [line["loss"] for line in lines] == [0, (1 + 2) / 2, (13 + 24) / 2]
    assert state["seen"] == 135
    assert tiny.read_weights(tmp_path / "out" / "run").keys() == {"w"}
    # A pass of evaluation starts from the first value, and carries it as training does.
    loss = read_summary(tmp_path / "out" / "run")["eval"]["loss"]
    assert loss == pytest.approx((1 + 2 + 13 + 24) / 6)


def test_evaluation_leaves_that_of_training_alone(train):
    state, lines = train([1, 2, 3, 4, 5, 6], "--eval-every", 1)
    assert [line["loss"] for line in lines] == [0, (1 + 2) / 2, (13 + 24) / 2]
    assert [line["eval"]["loss"] for line in lines] == pytest.approx([40 / 6] * 3)
    assert state["seen"] == 135


def test_it_passes_between_the_batches_of_an_update(train):
    state, lines = train([1, 2, 3, 4, 5, 6, 7, 8], "--accumulate", 2)
    assert [line["loss"] for line in lines] == [(1 + 2) / 4, (13 + 24 + 135 + 246) / 4]
    assert state["seen"] == 1357


def test_all_ranks_skip_an_update_that_would_spoil_one_rank_s(train):
    # The infinity reaches nothing but rank 1's new state.
    state, lines = train([1, 2, 3, np.inf, 5, 6, 7, 8])
    assert [line.get("skipped", False) for line in lines] == [False, True, False, False]
    assert lines[-1]["loss"] == (15 + 26) / 2
    assert state["seen"] == 157
