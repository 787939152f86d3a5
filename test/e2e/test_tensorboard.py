"""TensorBoard's own reader finds what metrics.jsonl has, and the log tells how a run was made."""

import re
import shlex
import shutil
import socket

import numpy as np
import pytest
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
from tensorboard.util.tensor_util import make_ndarray

from harness import BIN, read_metrics, tbrun


def assert_shows_the_metrics(reader, run_directory):
    expected = {}
    for line in read_metrics(run_directory):
        step, evaluation = line.pop("step"), line.pop("eval", {})
        for group, values in [("train", line), ("eval", evaluation)]:
            for name, value in values.items():
                expected.setdefault(f"{group}/{name}", []).append((step, np.float32(value)))
    reader.Reload()
    shown = {
        tag: [(event.step, make_ndarray(event.tensor_proto)) for event in reader.Tensors(tag)]
        for tag in reader.PluginTagToContent("scalars")
    }
    assert {"train/loss", "train/lr", "eval/top1"} <= shown.keys()
    assert shown == expected


def reader_of(run_directory):
    return EventAccumulator(str(run_directory), size_guidance={"tensors": 0})


def test_events_hold_the_metrics(trained):
    assert_shows_the_metrics(reader_of(trained), trained)


def test_steps_that_a_resume_repeats_are_shown_once(classifier, data, tmp_path):
    out = tmp_path / "run"
    command = [classifier, "--data", data, "--eval-data", data, "--out", out]
    tbrun(*command, "--steps", 13)
    shutil.copytree(out / "checkpoints", tmp_path / "checkpoints")
    tbrun(*command, "--steps", 20)
    watching = reader_of(out)
    assert_shows_the_metrics(watching, out)

    # As if that launch had been killed before it saved, on a host whose clock is ahead.
    shutil.rmtree(out / "checkpoints")
    shutil.move(tmp_path / "checkpoints", out)
    (out / "summary.json").unlink()
    (out / "events.out.tfevents.9000000000.other").touch()
    tbrun(*command, "--lr", 0.1)
    assert_shows_the_metrics(watching, out)
    assert_shows_the_metrics(reader_of(out), out)


@pytest.mark.parametrize("ranks", [None, 2])
def test_the_log_records_the_launch(classifier, tmp_path, ranks):
    arguments = [str(classifier), "--steps", "1", "--lr=0.25", "--out", "Ann's run"]
    tbrun(*arguments, ranks=ranks, cwd=tmp_path)
    log = (tmp_path / "Ann's run" / "log.txt").read_text()
    assert shlex.split(re.search(r"Z command: (.*)", log)[1]) == [str(BIN / "tbrun"), *arguments]
    for line in [
        r"tbrun \d+\.\d+\.\d+, with .*MPI.*\d",
        f"working directory: {re.escape(str(tmp_path))}",
        f"host: {socket.gethostname()}, Linux .*; ranks: {'0, 1' if ranks else '0'}",
        r"artifact: .*, from tbc \d+\.\d+\.\d+",
        "constant: batch=8",
        "settings: .*lr=0.25 .*seed=0",
        "device: cpu.*",
    ]:
        assert re.search(rf"^\S+Z {line}$", log, re.MULTILINE), log
