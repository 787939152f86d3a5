"""`scan` and `repeat` stay loops, on both kinds of device."""

import numpy as np
import pytest

from e2e import tiny
from harness import MODELS, inspect, read_summary

DRAWS = """
import nn, optim, data
const batch = 2
train {
  input x = tensor_set([floats()])
  param w = scan(iota([4]), none, fn(_, i) { [none, normal([2])] })[1]
  minimize sum(w) * x with sgd(rate: 0.1)
  let inner = fn(_, i) { [none, scan(iota([3]), none, fn(_, j) { [none, uniform([batch])] })[1]] }
  predict draws = transpose(scan(iota([4]), none, inner)[1], [2, 0, 1])
}
"""

# The layer is declared in the loop, and the `let` is first used there.
DECLARES = """
import nn, optim, data
const batch = 3
setting gain = 0.5
let twice = 2 * gain
fn cell(h, x) { tanh(dense@cell(concat([h, x], -1), 4)) * twice }
train {
  input x = tensor_set([floats([5, 2])])
  let [last, all] = scan(transpose(x, [1, 0, 2]), zeros([batch, 4]), fn(h, x) {
    let next = cell(h, x)
    [next, {sums: sum(next, -1)}]
  }, reverse: true)
  minimize sum(last, -1) * twice + all.sums[3] with sgd(rate: 1)
}
"""


def test_each_turn_draws_anew(runner, tmp_path):
    data = tiny.save({"x": np.zeros(2, np.float32)}, tmp_path / "data.safetensors")
    runner(DRAWS)("--data", data, "--out", tmp_path / "start")
    assert len(np.unique(tiny.read_weights(tmp_path / "start")["w"])) == 8
    weights = tmp_path / "start" / "weights.safetensors"
    runner(DRAWS)("--mode", "predict", "--data", data, "--init", weights, "--out", tmp_path / "run")
    draws = np.array([line["draws"] for line in tiny.read_predictions(tmp_path / "run")])
    assert draws.shape == (2, 4, 3)
    assert len(np.unique(draws)) == draws.size


def test_a_layer_in_a_loop_has_one_set_of_weights(runner, tmp_path):
    random = np.random.default_rng(0)
    x = random.standard_normal((3, 5, 2), np.float32)
    start = {"cell.weight": random.standard_normal((4, 6)), "cell.bias": random.standard_normal(4)}
    start = {name: np.float32(value / 2) for name, value in start.items()}

    def loss(weight, bias=start["cell.bias"]):
        h, sums = np.zeros((3, 4)), {}
        for turn in reversed(range(5)):
            h = np.tanh(np.concatenate([h, x[:, turn]], -1) @ weight.T + bias)
            sums[turn] = h.sum(-1)
        return np.mean(h.sum(-1) + sums[3])

    files = ["--data", tiny.save({"x": x}, tmp_path / "data.safetensors")]
    files += ["--init", tiny.save(start, tmp_path / "start.safetensors")]
    runner(DECLARES)(*files, "--out", tmp_path / "run")
    weight = np.float64(start["cell.weight"])
    assert read_summary(tmp_path / "run")["loss"] == pytest.approx(loss(weight), rel=1e-5)
    nudges = 1e-6 * np.eye(24).reshape(24, 4, 6)
    slopes = [(loss(weight + nudge) - loss(weight - nudge)) / 2e-6 for nudge in nudges]
    taken = weight - tiny.read_weights(tmp_path / "run")["cell.weight"]
    np.testing.assert_allclose(taken.ravel(), slopes, atol=1e-5)


def test_a_longer_sequence_takes_no_more_code(build):
    model = MODELS / "ptb_lstm.tb"
    short, long = (build(model, seq_len=n, hidden_size=32, vocabulary=50) for n in (35, 1000))
    assert long.stat().st_size < 2 * short.stat().st_size
    assert inspect(long)["kernels"] < 2 * inspect(short)["kernels"]
