"""What a run shows: progress, the log and the dump of its state."""

import contextlib
import os
import re
import subprocess

import numpy as np
import pytest
from safetensors.numpy import load_file

from e2e import tiny
from harness import BIN, MPIRUN, read_metrics, read_summary, tbrun

FIGURES = r"step \d+/26  loss [\d.]+  [\d.]+ samples/s  \d+:\d\d left"


def on_terminal(*command):
    """All that a command writes to a terminal."""
    screen, terminal = os.openpty()
    streams = {"stdin": subprocess.DEVNULL, "stdout": terminal, "stderr": terminal}
    with subprocess.Popen(map(str, command), **streams, env=os.environ | {"TERM": "xterm"}) as job:
        os.close(terminal)
        output = b""
        with contextlib.suppress(OSError):  # How a terminal says that its last writer has gone.
            while chunk := os.read(screen, 4096):
                output += chunk
    os.close(screen)
    assert job.returncode == 0, output
    return output.decode()


@pytest.mark.parametrize("launcher", [[], [*MPIRUN, "-np", 2]], ids=["alone", "mpirun"])
def test_a_terminal_gets_a_bar(classifier, launcher):
    output = on_terminal(*launcher, BIN / "tbrun", classifier, "--steps", 26)
    assert re.search(rf"\r\x1b\[K\[[#.]+\] {FIGURES}", output)
    assert "\r\x1b[Ksynthetic benchmark of 26 steps" in output


@pytest.mark.parametrize("ranks", [None, 2])
def test_a_pipe_gets_plain_lines_from_one_rank(classifier, tmp_path, ranks):
    result = tbrun(classifier, "--steps", 26, "--log-every", 10, "--out", tmp_path, ranks=ranks)
    assert "\x1b" not in result.output
    assert re.findall(r"^step (\d+)/", result.stdout, re.MULTILINE) == ["10", "20", "26"]
    assert re.search(FIGURES, result.stdout)
    assert [line["step"] for line in read_metrics(tmp_path)] == [10, 20, 26]

    log = (tmp_path / "log.txt").read_text().splitlines()
    assert all(re.match(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ ", line) for line in log)
    assert set(result.stdout.splitlines()) < {line.split(" ", 1)[1] for line in log}


def test_a_run_outlives_the_reader_of_its_output(classifier, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    command = [BIN / "tbrun", classifier, "--steps", "3", "--out", tmp_path]
    subprocess.run(command, stdout=writer, check=True)
    os.close(writer)
    assert read_summary(tmp_path)["steps"] == 3


def test_the_dump_holds_every_variable(classifier, data, tmp_path):
    dump = tmp_path / "state.safetensors"
    tbrun(classifier, "--data", data, "--steps", 2, "--out", tmp_path, "--dump-state", dump)
    state = load_file(dump)
    for name, weight in tiny.read_weights(tmp_path).items():
        np.testing.assert_equal(state[name], weight)
        assert state[f"grad.{name}"].shape == state[f"{name}.velocity"].shape == weight.shape
    np.testing.assert_equal(state["x"], tiny.samples(103)["x"][8:16])
    assert state["log.loss"] == read_summary(tmp_path)["loss"]
