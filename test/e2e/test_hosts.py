"""`mpirun -H` across two network namespaces, which share no memory and no data."""

import contextlib
import json
import shutil
from pathlib import Path

import pytest

from benchmark import Error
from benchmark.hosts import two_hosts
from e2e import tiny
from e2e.jobs import Job, wait_until
from harness import BIN, ROOT, assert_fails, read_summary, run, tbrun

ENDLESS = ["--steps", 10**9, "--log-every", 1]


@pytest.fixture
def hosts():
    with contextlib.ExitStack() as stack:
        try:
            made = stack.enter_context(two_hosts())
        except Error as error:
            pytest.skip(str(error))
        yield made


def across(hosts, *arguments, ranks=2, **options):
    return run(*hosts.mpirun(ranks), BIN / "tbrun", *arguments, "--threads", 1, **options)


@pytest.mark.parametrize("ranks", [2, 3])
def test_two_hosts_train_and_resume_as_one_does(hosts, convnet, images, tmp_path, ranks):
    for host in hosts.first, hosts.second:
        shutil.copytree(images, host.disk / "images")
        shutil.copy(convnet, host.disk / "model.bin")
    common = ["--epoch-size", 48, "--epochs", 5, "--check-replicas"]
    options = [hosts.local / "model.bin", "--data", hosts.local / "images", *common]
    across(hosts, *options, "--out", hosts.local / "run", "--steps", 3, ranks=ranks)
    across(hosts, *options, "--out", hosts.local / "run", ranks=ranks)
    tbrun(convnet, "--data", images, *common, "--out", tmp_path, ranks=ranks)

    out = hosts.first.disk / "run"
    assert tiny.weight_bytes(out) == tiny.weight_bytes(tmp_path)
    assert read_summary(out)["eval"] == read_summary(tmp_path)["eval"]
    assert hosts.second.name in (out / "log.txt").read_text()
    assert not (hosts.second.disk / "run").exists()


def test_the_gradients_cross_the_cable(hosts, convnet, tmp_path):
    across(hosts, convnet, "--steps", 50, "--out", tmp_path)
    expected = 50 * read_summary(tmp_path)["bytes_sent_per_step"]
    for host in hosts.first, hosts.second:
        assert expected < hosts.bytes_sent(host) < 1.5 * expected


def test_what_a_host_lacks_is_named(hosts, convnet, images):
    shutil.copy(convnet, hosts.first.disk / "model.bin")
    assert_fails(across(hosts, hosts.local / "model.bin", check=False), "rank 1: ", "model.bin")
    shutil.copytree(images, hosts.first.disk / "images")
    result = across(hosts, convnet, "--data", hosts.local / "images", check=False)
    assert_fails(result, "rank 1", hosts.local / "images")


def is_rank(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/exe").readlink() == BIN / "tbrun"
    return False


def test_a_pulled_cable_ends_the_ranks_on_both_hosts(hosts, classifier):
    with Job(classifier, *ENDLESS, "--timeout", 2, launcher=hosts.mpirun()) as job:
        job.wait_for("step 3/")
        ranks = [*filter(is_rank, hosts.processes(hosts.first) + hosts.processes(hosts.second))]
        assert len(ranks) == 2
        hosts.unplug()
        job.wait_for(f"gave up waiting for rank 1 (host {hosts.second.name}, ")
        # mpirun itself stays until TCP gives up.
        wait_until(lambda: not any(map(is_rank, ranks)))


def test_the_benchmark_takes_a_slow_link(hosts, classifier, tmp_path):
    options = ["--link", "100Mbit", "--device", "cpu", "--seconds", 0, "--rounds", 1]
    report = tmp_path / "report.json"
    result = run(ROOT / "tools" / "bench", "--artifact", classifier, *options, "--json", report)
    assert "across 100mbit" in result.stdout
    (case,) = json.loads(report.read_text())["cases"]
    assert (case["devices"], case["link"], case["rows"]["tb"]["rounds"]) == (2, "100mbit", 1)
