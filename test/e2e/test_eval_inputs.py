"""With `eval_batch`, evaluation has inputs of its own."""

import numpy as np
import pytest

from e2e import tiny
from harness import read_summary

ROWS = """
import optim, data
const batch = 4
const eval_batch = 3
fn values() {
  if run.training {
    input x = tensor_set([floats()])
    x
  } else {
    input rows = tensor_set([floats([5])])
    sum(rows, 1)
  }
}
train {
  param w = 1.0
  let y = w * values()
  minimize y with sgd(rate: 0.0)
  predict total = y
}
"""


@pytest.mark.parametrize("ranks", [None, 2])
def test_every_sample_counts_once(runner, ranks, tmp_path):
    rows = np.arange(35, dtype=np.float32).reshape(7, 5)
    data = tiny.save({"x": np.ones(9, np.float32)}, tmp_path / "train.safetensors")
    held_out = tiny.save({"rows": rows}, tmp_path / "eval.safetensors")
    run = runner(ROWS)
    run("--data", data, "--eval-data", held_out, "--out", tmp_path / "run", ranks=ranks)
    summary = read_summary(tmp_path / "run")
    assert summary["loss"] == 1
    assert summary["eval"] == {"samples": 7, "loss": rows.sum(1).mean()}

    run("--mode", "predict", "--data", held_out, "--out", tmp_path / "out", ranks=ranks)
    assert [line["total"] for line in tiny.read_predictions(tmp_path / "out")] == list(rows.sum(1))
