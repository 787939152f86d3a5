"""A job ends, and says why, when a rank dies, freezes or was launched differently."""

import contextlib
import os
import re
import signal
import threading
import time
from pathlib import Path

import pytest

from e2e import object_store as store
from e2e.jobs import Job, wait_until
from harness import BIN, MPIRUN, TIMEOUT_SECONDS, assert_fails, run

ENDLESS = ["--steps", 10**9, "--log-every", 1]


def last_step(job):
    return int(re.findall(r"^step (\d+)/", job.result().stdout, re.MULTILINE)[-1])


def is_running(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return "State:\tZ" not in Path(f"/proc/{pid}/status").read_text()
    return False


def strike(job, rank, number):
    """Signals a rank, and waits for the end of mpirun and of all ranks."""
    ranks = job.children()
    os.kill(job.pid_of(rank), number)
    result = job.finish()
    wait_until(lambda: not any(map(is_running, ranks)))
    return result


def assert_names_the_frozen_rank(job, rank):
    job.wait_for("step 3/")
    pattern = rf"waiting for rank {rank} \(host \S+, pid {job.pid_of(rank)}\) at step (\d+),"
    result = strike(job, rank, signal.SIGSTOP)
    assert_fails(result, "after 3 s", "--timeout")
    named = re.search(pattern, result.stderr)
    assert named, result.stderr
    # Rank 0 may print a step or two more when mpirun wakes it to end it.
    assert abs(int(named[1]) - last_step(job)) <= 2


@pytest.mark.parametrize("rank", [0, 2])
def test_a_frozen_rank_is_named_with_the_step(classifier, rank):
    with Job(classifier, *ENDLESS, "--timeout", 3, ranks=3) as job:
        assert_names_the_frozen_rank(job, rank)


@pytest.mark.parametrize("collectives", ["nccl", "mpi"])
def test_a_frozen_rank_is_named_on_gpus(resnet, collectives):
    options = [*ENDLESS, "--timeout", 3, "--collectives", collectives]
    with Job(resnet.artifact, *options, ranks=2, env=resnet.env()) as job:
        assert_names_the_frozen_rank(job, 1)


def test_long_work_does_not_hide_a_frozen_rank(classifier, tmp_path):
    ended = threading.Event()
    with store.Server(lambda _: ended.wait(TIMEOUT_SECONDS)) as hub:
        options = [classifier, "--timeout", 2, "--init", "hf://team/model", "--cache", tmp_path]
        with Job(*options, ranks=2, env=store.without_servers() | {"HF_ENDPOINT": hub.url}) as job:
            job.wait_for(lambda: hub.exchanges)
            result = strike(job, 0, signal.SIGSTOP)
        ended.set()
    assert_fails(result, "rank 1: gave up waiting for rank 0", "before the first step")


@pytest.mark.parametrize("rank", [0, 1])
def test_a_killed_rank_ends_the_others(classifier, rank):
    with Job(classifier, *ENDLESS, ranks=2) as job:
        job.wait_for("step 3/")
        assert strike(job, rank, signal.SIGKILL).returncode != 0


def test_a_job_that_was_suspended_as_a_whole_goes_on(classifier):
    with Job(classifier, *ENDLESS, "--timeout", 3, ranks=2) as job:
        job.wait_for("step 3/")
        pids = [job.pid_of(rank) for rank in range(2)]
        # Rank 0 stops within a wait, and wakes to find rank 1 still silent.
        for rank, number, seconds in [
            (1, signal.SIGSTOP, 0.2),
            (0, signal.SIGSTOP, 3),
            (0, signal.SIGCONT, 2.2),
            (1, signal.SIGCONT, 0),
        ]:
            os.kill(pids[rank], number)
            time.sleep(seconds)
        job.wait_for(f"step {last_step(job) + 10}/")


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
