"""One rank indexes the data, and all check that they see the same."""

import os
import shutil
import time

from e2e import tiny
from harness import BIN, MPIRUN, assert_fails, run, tbrun


def run_in(folders, *arguments):
    """Starts a rank in each folder, so that one relative path leads each to a copy of its own."""
    command = []
    for folder in folders:
        command += [":", "-np", 1, "--wdir", folder, BIN / "tbrun", *arguments]
    return run(*MPIRUN, *command[1:], check=False)


def test_hosts_may_have_copies_of_their_own_but_not_other_images(convnet, images, tmp_path):
    hosts = [tmp_path / "a", tmp_path / "b"]
    for host in hosts:
        shutil.copytree(images, host / "data")
    result = run_in(hosts, convnet, "--data", "data", "--steps", 1)
    assert result.returncode == 0, str(result)

    shutil.rmtree(hosts[1] / "data/train/light")
    result = run_in(hosts, convnet, "--data", "data", "--steps", 1, "--max-bad-samples", 100)
    assert_fails(result, "rank 1 sees other data at data than rank 0")


def test_ranks_with_different_tensor_files_are_refused(classifier, tmp_path):
    hosts = [tmp_path / "a", tmp_path / "b"]
    for offset, host in enumerate(hosts):
        host.mkdir()
        tensors = tiny.samples(16)
        tensors["x"][9, 2] += offset
        tiny.save(tensors, host / "data.safetensors")
    assert_fails(run_in(hosts, classifier, "--data", "data.safetensors"), "rank 1 sees other data")


def test_a_large_folder_is_listed_from_the_cache(convnet, images, tmp_path):
    data = shutil.copytree(images / "train", tmp_path / "data")
    for i in range(10_000):
        os.link(data / "dark/00.png", data / f"dark/copy{i}.png")
    for folder in (data, data / "dark", data / "light"):
        os.utime(folder, (time.time() - 3600,) * 2)

    def log():
        env = {"XDG_CACHE_HOME": str(tmp_path / "cache")}
        return tbrun(convnet, "--data", data, "--steps", 1, ranks=2, env=env).stdout

    assert "from the cache" not in log()
    assert len(list((tmp_path / "cache/tb/index").iterdir())) == 1
    (data / "light/00.png").unlink()
    second = log()
    assert "from the cache" in second
    assert "10021 images" in second
