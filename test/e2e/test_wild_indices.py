"""Data with no declared limit may hold any index. None reaches memory outside its table."""

import numpy as np
import pytest

from e2e import tiny
from harness import host_targets, read_summary

ROWS = 5

# A row of 20 is looked up with vector loads, and a row of one number with a vector of indices.
MODEL = """
    import nn, optim, data
    const batch = 4
    const wide = false
    setting epochs = 1
    train {
      let index = if wide { i64 } else { i32 }
      input ids, labels = tensor_set([integers(none, [19], index), integers(none, [], index)])
      param table = normal([5, 20])
      param scalars = normal([5])
      let rows = gather(table, ids)
      let picked = gather(scalars, ids)
      minimize sum(rows, [1, 2]) + sum(picked, 1) with sgd(rate: 1)
      predict rows = rows
      predict picked = picked
      predict counts = scatter_add(ones_like(picked), ids, 5, batch_axes: 1)
      predict loss = cross_entropy(picked[:, :5], labels)
    }
"""


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_an_index_out_of_range_reads_zeros_and_writes_nothing(compile_cuda, tmp_path, dtype):
    limits = np.iinfo(dtype)
    # Some would come back into range if cut to 32 bits, or once multiplied by the size of a row.
    wild = [-1, ROWS, limits.min, limits.min + 1, limits.max, 2 ** (limits.bits - 2) + 1, 2**29]
    wild += [2**32 + 2, -(2**32) + 3] if dtype is np.int64 else []
    ids = np.resize(np.array([*range(ROWS), *wild], dtype), (4, 19))
    labels = np.array([2, -1, ROWS, limits.max], dtype)
    data = tiny.save({"ids": ids, "labels": labels}, tmp_path / "data.safetensors")
    hits = ids[..., None] == np.arange(ROWS)

    wide = str(dtype is np.int64).lower()
    model = compile_cuda(MODEL, targets=(*host_targets(), "cuda"), wide=wide)
    places = [["--device", "cpu", "--target", target] for target in host_targets()]
    # The stand-in for the GPU checks the address of every load and store.
    for number, place in enumerate([*places, ["--device", "cuda"]]):
        start, step, guess = (tmp_path / f"{name}{number}" for name in ("start", "step", "guess"))
        model.run(*place, "--data", data, "--steps", 0, "--out", start)
        model.run(*place, "--data", data, "--out", step)
        model.run(*place, "--data", data, "--mode", "predict", "--out", guess)
        assert read_summary(step)["device"] == place[1]

        before, after = tiny.read_weights(start), tiny.read_weights(step)
        gradient = hits.sum((0, 1)) / 4
        np.testing.assert_allclose(after["scalars"], before["scalars"] - gradient, atol=1e-5)
        np.testing.assert_allclose(after["table"], before["table"] - gradient[:, None], atol=1e-5)

        lines = tiny.read_predictions(guess)
        found = {name: np.array([line[name] for line in lines]) for name in lines[0]}
        np.testing.assert_allclose(found["rows"], hits @ before["table"], rtol=1e-6)
        np.testing.assert_allclose(found["picked"], hits @ before["scalars"], rtol=1e-6)
        np.testing.assert_array_equal(found["counts"], hits.sum(1))
        assert found["loss"][0] > 0
        np.testing.assert_array_equal(found["loss"][1:], 0)
