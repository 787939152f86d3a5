"""How the ranks of a host share its CPUs and memory."""

import contextlib
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

from e2e import tiny
from harness import BIN, MPIRUN, TIMEOUT_SECONDS, assert_fails, read_summary, run, tbrun

CPUS = sorted(os.sched_getaffinity(0))


def threads_in(out):
    summary = read_summary(out)
    return summary["threads"] + summary["loader_threads"]


@pytest.fixture(scope="module")
def usable_cpus(classifier, tmp_path_factory):
    """What a process on its own takes, which a cgroup may hold below its affinity."""
    out = tmp_path_factory.mktemp("alone")
    tbrun(classifier, "--steps", 1, "--out", out)
    assert threads_in(out) <= len(CPUS)
    return threads_in(out)


@pytest.mark.parametrize("ranks", [2, 4])
def test_unbound_ranks_divide_the_cpus(classifier, data, usable_cpus, tmp_path, ranks):
    result = tbrun(classifier, "--data", data, "--out", tmp_path, ranks=ranks)
    assert threads_in(tmp_path) == max(1, usable_cpus // ranks)
    assert re.search(rf"{ranks} ranks, each with \d+ compute thread", result.stdout)
    assert "warning" not in result.stderr


def test_a_bound_rank_takes_one_thread_and_warns_of_idle_cpus(classifier, usable_cpus, tmp_path):
    bound = ["taskset", "-c", CPUS[0], BIN / "tbrun", classifier, "--steps", 1]
    result = run(*MPIRUN, "-np", 1, *bound, "--out", tmp_path)
    assert threads_in(tmp_path) == 1
    assert ("--bind-to none" in result.stderr) == (usable_cpus > 1)
    assert "warning" not in run(*bound).stderr


@contextlib.contextmanager
def endless_job(artifact):
    """Yields the process ids of two ranks, once they have taken a step."""
    rank = ["sh", "-c", 'echo "pid $$"; exec "$@"', "-", BIN / "tbrun", artifact, "--threads", "2"]
    command = [*MPIRUN, "-np", "2", *rank, "--benchmark-seconds", str(TIMEOUT_SECONDS)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as job:
        try:
            output = ""
            while "step 1" not in output or output.count("pid ") < 2:
                line = job.stdout.readline()
                assert line, output
                output += line
            yield [int(pid) for pid in re.findall(r"pid (\d+)", output)]
        finally:
            job.terminate()


def all_threads_sleep(pid):
    threads = Path(f"/proc/{pid}/task").iterdir()
    return all("State:\tS" in (thread / "status").read_text() for thread in threads)


def test_a_rank_sleeps_while_it_waits_for_another(convnet):
    with endless_job(convnet) as (waiting, late):
        os.kill(late, signal.SIGSTOP)
        try:
            # A rank that spun would never be seen asleep.
            deadline = time.monotonic() + TIMEOUT_SECONDS
            while not all_threads_sleep(waiting):
                assert time.monotonic() < deadline
                time.sleep(0.01)
        finally:
            os.kill(late, signal.SIGCONT)


def test_ranks_that_fit_only_alone_are_told_a_batch_that_fits(build, tmp_path):
    limit = 200 << 20
    options = ["--steps", 1, "--max-memory", "200M", "--out"]
    large = build(tiny.CONVNET, batch=512)
    tbrun(large, *options, tmp_path / "alone")
    assert read_summary(tmp_path / "alone")["peak_memory_bytes"] < limit

    result = tbrun(large, *options, tmp_path / "run", ranks=3, check=False)
    assert_fails(result, "not enough memory", "3 ranks on this host", "200 MiB is free")
    assert not (tmp_path / "run").exists()

    batch = int(re.search(r"-D batch=(\d+)", result.stderr)[1])
    tbrun(build(tiny.CONVNET, batch=batch), *options, tmp_path / "run", ranks=3)
    assert 3 * read_summary(tmp_path / "run")["peak_memory_bytes"] < limit


def test_more_than_any_host_has_is_refused(build):
    # Each layer has 4 GiB of weights, and as much again for gradients and for momentum.
    model = """
        import nn, optim, data
        const batch = 2
        setting epochs = 1
        train {
          input x = tensor_set([floats([32768])])
          var y = x
          for i in range(100) { y = dense@"layer{i}"(y, 32768, bias: false, init: zeros) }
          minimize y with sgd(rate: 0.1, momentum: 0.9)
        }
    """
    result = tbrun(build(model), check=False)
    assert_fails(result, "not enough memory", "TiB", "no batch size is sure to fit")
