"""A job ends, and says why, when a rank dies, freezes or was launched differently."""

import contextlib
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import BIN, MPIRUN, TIMEOUT_SECONDS, Result, assert_fails, run

ENDLESS = ["--steps", 10**9, "--log-every", 1]


class Job:
    """Ranks under mpirun that have begun to train."""

    def __init__(self, process, folder, ranks):
        self.process, self.folder = process, folder
        self.wait_for_step(3)
        self.pids = [int((folder / f"pid{rank}").read_text()) for rank in range(ranks)]

    def last_step(self):
        steps = re.findall(r"^step (\d+)/", (self.folder / "stdout").read_text(), re.MULTILINE)
        return int(steps[-1]) if steps else 0

    def wait_for_step(self, step):
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while self.last_step() < step:
            assert self.process.poll() is None, (self.folder / "stderr").read_text()
            assert time.monotonic() < deadline
            time.sleep(0.05)

    def result(self):
        """Waits for mpirun, which must leave no rank running."""
        status = self.process.wait(TIMEOUT_SECONDS)
        deadline = time.monotonic() + 30
        while any(map(is_running, self.pids)):
            assert time.monotonic() < deadline
            time.sleep(0.05)
        return Result(self.process.args, status, "", (self.folder / "stderr").read_text())


def is_running(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return "State:\tZ" not in Path(f"/proc/{pid}/status").read_text()
    return False


@contextlib.contextmanager
def training(folder, *arguments, ranks, env=None):
    note_pid = ["sh", "-c", 'echo $$ > pid$OMPI_COMM_WORLD_RANK; exec "$@"', "sh"]
    command = [*MPIRUN, "-np", ranks, *note_pid, BIN / "tbrun", *arguments, *ENDLESS]
    with (
        (folder / "stdout").open("w") as stdout,
        (folder / "stderr").open("w") as stderr,
        subprocess.Popen(
            [str(word) for word in command],
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            cwd=folder,
            env=os.environ | (env or {}),
        ) as process,
    ):
        try:
            yield Job(process, folder, ranks)
        finally:
            process.terminate()


def assert_names_the_frozen_rank(job, rank):
    os.kill(job.pids[rank], signal.SIGSTOP)
    result = job.result()
    assert_fails(result, "after 3 s", "--timeout")
    named = re.search(
        rf"waiting for rank {rank} \(host \S+, pid {job.pids[rank]}\) at step (\d+),", result.stderr
    )
    assert named, str(result)
    # Rank 0 may print a step or two more when mpirun wakes it to end it.
    assert abs(int(named[1]) - job.last_step()) <= 2


@pytest.mark.parametrize("rank", [0, 2])
def test_a_frozen_rank_is_named_with_the_step(classifier, tmp_path, rank):
    with training(tmp_path, classifier, "--timeout", 3, ranks=3) as job:
        assert_names_the_frozen_rank(job, rank)


@pytest.mark.parametrize("collectives", ["nccl", "mpi"])
def test_a_frozen_rank_is_named_on_gpus(resnet, tmp_path, collectives):
    options = ["--timeout", 3, "--collectives", collectives]
    with training(tmp_path, resnet.artifact, *options, ranks=2, env=resnet.env()) as job:
        assert_names_the_frozen_rank(job, 1)


@pytest.mark.parametrize("rank", [0, 1])
def test_a_killed_rank_ends_the_others(classifier, tmp_path, rank):
    with training(tmp_path, classifier, ranks=2) as job:
        os.kill(job.pids[rank], signal.SIGKILL)
        assert job.result().returncode != 0


def test_a_job_that_was_suspended_as_a_whole_goes_on(classifier, tmp_path):
    with training(tmp_path, classifier, "--timeout", 3, ranks=2) as job:
        # Rank 0 stops within a wait, and wakes to find rank 1 still silent.
        for rank, action, seconds in [
            (1, signal.SIGSTOP, 0.2),
            (0, signal.SIGSTOP, 3),
            (0, signal.SIGCONT, 2.2),
            (1, signal.SIGCONT, 0),
        ]:
            os.kill(job.pids[rank], action)
            time.sleep(seconds)
        job.wait_for_step(job.last_step() + 10)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--lr", 0.2], "--lr is 0.2 here, but 0.1 on rank 0"),
        (["--seed", 1], "--seed is 1 here, but 0 on rank 0"),
        (["--steps", 3], "--steps is 3 here, but 2 on rank 0"),
        (["--check-replicas"], "--check-replicas is given here, but not given on rank 0"),
    ],
)
def test_ranks_launched_differently_are_refused(classifier, tmp_path, options, message):
    rank = ["-np", 1, BIN / "tbrun", classifier, "--steps", 2, "--out", tmp_path / "run"]
    assert_fails(run(*MPIRUN, *rank, ":", *rank, *options, check=False), f"rank 1: {message}")
    assert not (tmp_path / "run").exists()


def test_the_check_of_replicas_sees_a_difference(classifier):
    rank = [BIN / "tbrun", classifier, "--steps", 2, "--check-replicas"]
    faulty = ["env", f"LD_PRELOAD={BIN.parent / 'test' / 'lib' / 'libround_up.so'}", *rank]
    result = run(*MPIRUN, "-np", 1, *rank, ":", "-np", 1, *faulty, check=False)
    assert_fails(result, "after step 1, `hidden.weight` on rank 1 differs")
