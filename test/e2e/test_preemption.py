"""A signal to any one rank stops all of them at the same update, with a checkpoint."""

import os
import re
import shutil
import signal

import pytest

from e2e import tiny
from e2e.jobs import PREEMPTED, Job, saved_steps, timeless_metrics
from harness import BIN, ROOT, read_metrics, run, tbrun

LAUNCHER = None


@pytest.mark.parametrize(
    ("ranks", "receiver", "number"),
    [
        (None, LAUNCHER, signal.SIGINT),
        (2, 0, signal.SIGUSR1),
        (2, 1, signal.SIGTERM),
        (2, LAUNCHER, signal.SIGUSR1),
    ],
)
def test_a_signal_stops_the_job_and_the_same_command_resumes_it(
    convnet, images, tmp_path, ranks, receiver, number
):
    out = tmp_path / "run"
    options = [convnet, "--data", images, "--epochs", 10**6, "--threads", 1]
    for launch in (1, 2):
        with Job(*options, "--out", out, ranks=ranks) as job:
            job.wait_for(" samples/s")
            os.kill(job.process.pid if receiver is LAUNCHER else job.pid_of(receiver), number)
            result = job.finish()
        assert result.returncode == PREEMPTED, str(result)
        assert len(saved_steps(out)) == launch
        step = saved_steps(out)[-1]
        assert f"preempted after step {step}" in result.stdout
        assert result.stdout.count("saved ") == 1
        assert read_metrics(out)[-1]["step"] == step
        assert not (out / "summary.json").exists()

    for folder in (out, tmp_path / "unbroken"):
        tbrun(*options, "--steps", step + 2, "--out", folder, ranks=ranks)
    assert tiny.weight_bytes(out) == tiny.weight_bytes(tmp_path / "unbroken")
    assert timeless_metrics(out) == timeless_metrics(tmp_path / "unbroken")


def test_an_evaluation_is_given_up_and_made_on_resuming(build, data, tmp_path):
    # It would take minutes. The resumed run gets a short one instead.
    endless = tiny.save(tiny.samples(200_000), tmp_path / "endless.safetensors")
    options = [build(tiny.CLASSIFIER, width=2**17), "--data", data, "--steps", 1, "--threads", 1]
    options += ["--out", tmp_path, "--eval-data"]
    with Job(*options, endless, ranks=2) as job:
        job.wait_for((tmp_path / "weights.safetensors").exists)
        os.kill(job.pid_of(1), signal.SIGTERM)
        assert job.finish().returncode == PREEMPTED
    [line] = read_metrics(tmp_path)
    assert "eval" not in line
    tbrun(*options, data, ranks=2)
    [amended] = read_metrics(tmp_path)
    assert amended.pop("eval")["samples"] == 103
    assert amended == line


@pytest.mark.parametrize("ranks", [None, 2])
def test_a_signal_during_start_up_ends_the_job_at_once(classifier, tmp_path, ranks):
    # Rank 0 gets no further than opening its log, which nobody reads.
    os.mkfifo(tmp_path / "log.txt")
    with Job(classifier, "--out", tmp_path, ranks=ranks) as job:
        job.wait_for((tmp_path / ".lock").exists)
        os.kill(job.pid_of(1) if ranks else job.process.pid, signal.SIGUSR1)
        result = job.finish()
    assert result.returncode == PREEMPTED, str(result)
    assert "stopped by a signal" in result.stderr


def test_a_failure_is_not_taken_for_preemption(classifier):
    result = tbrun(classifier, "--keep-last", 0, ranks=2, check=False)
    assert result.returncode == 1
    assert "signal" not in result.stderr


@pytest.mark.parametrize(
    ("kill", "requeues"), [("-USR1 $!", True), ("-TERM $! $PPID", False)], ids=["limit", "cancel"]
)
def test_the_manuals_slurm_script(classifier, data, tmp_path, kill, requeues):
    page = (ROOT / "docs" / "checkpoints.md").read_text()
    script = re.search(r"^#!/bin/bash\n#SBATCH.*?(?=^```)", page, re.DOTALL | re.MULTILINE)[0]
    srun = f"""shift 2; "$@" --epochs 1e9 &
        while kill -0 $! && [ ! -s run/metrics.jsonl ]; do sleep 0.1; done
        kill {kill}; wait $!"""
    for name, text in [("srun", srun), ("scontrol", 'echo "scontrol $*"')]:
        (tmp_path / name).write_text(f"#!/bin/sh\n{text}\n")
        (tmp_path / name).chmod(0o755)
    shutil.copy(classifier, tmp_path / "model.bin")
    env = {"PATH": f"{tmp_path}:{BIN}:{os.environ['PATH']}", "SLURM_JOB_ID": "7"}
    env |= {"DATA": str(data), "RUN": "run"}
    result = run("bash", "-c", script, cwd=tmp_path, env=env, check=False)
    assert result.returncode == PREEMPTED, str(result)
    assert ("scontrol requeue 7" in result.stdout) == requeues
    assert saved_steps(tmp_path / "run")
