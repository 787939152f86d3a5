"""tools/dev installs only what is missing. Stand-ins take the place of the programs it calls."""

import functools
import gzip
import os
import shutil
from pathlib import Path

import pytest

from harness import ROOT, assert_fails, run

DEBIAN_DATA = Path("/usr/share/datasets/fashion-mnist")


class Checkout:
    """A copy of the scripts, on a machine whose package managers and CMake only log their calls."""

    def __init__(self, folder):
        self.folder = folder
        for name in "benchmark", "bundle", "setup":
            shutil.copytree(ROOT / "tools" / name, folder / "tools" / name)
        shutil.copy(ROOT / "tools" / "dev", folder / "tools")
        shutil.copy(ROOT / "environment.yml", folder)
        (folder / "bin").mkdir()
        (folder / "log").touch()
        for program in "apt-get", "clang++", "clang++-22", "cmake", "micromamba":
            self.stand_in(program, f'echo {program} "$@" >> "{folder}/log"')
        self.stand_in("sudo", 'exec "$@"')
        self.stand_in("dpkg-query", 'case " $ABSENT " in *" $4 "*) exit 1; esac; echo installed')

    def stand_in(self, program, script):
        path = self.folder / "bin" / program
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)

    def dev(self, *arguments, **variables):
        path = f"{self.folder}/bin:{os.environ['PATH']}"
        env = {"PATH": path, "XDG_CACHE_HOME": str(self.folder / "cache"), **variables}
        return run(self.folder / "tools" / "dev", *arguments, check=False, env=env)

    def calls(self, program):
        lines = (self.folder / "log").read_text().splitlines()
        return [line.split()[1:] for line in lines if line.startswith(program)]


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path / "a folder")


def test_nothing_is_installed_when_nothing_is_missing(checkout):
    assert checkout.dev("build", TB_PACKAGES="apt").returncode == 0
    assert checkout.calls("apt-get") == []
    assert "--build" in checkout.calls("cmake")[-1]


def test_apt_installs_only_what_the_command_needs(checkout):
    result = checkout.dev("build", TB_PACKAGES="apt", ABSENT="libfmt-dev libgtest-dev shellcheck")
    assert "Installing with apt: libfmt-dev\n" in result.stderr
    update, install = checkout.calls("apt-get")
    assert update[-1] == "update"
    assert install[-2:] == ["--no-install-recommends", "libfmt-dev"]


def test_a_failed_installation_stops_the_build(checkout):
    checkout.stand_in("apt-get", "exit 100")
    assert_fails(checkout.dev("build", TB_PACKAGES="apt", ABSENT="cmake"), "apt could not install")
    assert checkout.calls("cmake") == []


def test_conda_creates_an_environment_then_adds_to_it(checkout):
    assert checkout.dev("build", TB_PACKAGES="conda").returncode == 0
    records = checkout.folder / ".env" / "conda-meta"
    records.mkdir(parents=True)
    (records / "mlir-22.1.0-0.json").touch()
    assert checkout.dev("build", TB_PACKAGES="").returncode == 0

    first, second = checkout.calls("micromamba")
    assert (first[0], second[0]) == ("create", "install")
    assert set(first[1:]) - set(second) == {"mlir=22.1"}
    assert "gtest" not in first
    assert checkout.calls("apt-get") == []


def test_the_s3_server_is_installed_once(checkout):
    checkout.stand_in("cmake", "exit 1")
    tools = checkout.folder / "cache" / "tb"
    (tools / "python" / "bin").mkdir(parents=True)
    (tools / "python" / "bin" / "python").symlink_to("/bin/true")
    checkout.dev("test", TB_PACKAGES="apt")
    (tools / "seaweedfs" / "bin").mkdir(parents=True)
    (tools / "seaweedfs" / "bin" / "weed").symlink_to("/bin/true")
    checkout.dev("test", TB_PACKAGES="apt")
    (call,) = checkout.calls("micromamba")
    assert (call[0], call[-1]) == ("create", "seaweedfs>=4")


@pytest.mark.parametrize(
    ("arguments", "source", "message"),
    [
        (["biuld"], "apt", "unknown command 'biuld'"),
        (["build", "tbc"], "apt", "takes no arguments"),
        (["build"], "yum", "must be apt or conda"),
    ],
)
def test_mistakes_are_named(checkout, arguments, source, message):
    assert_fails(checkout.dev(*arguments, TB_PACKAGES=source), message)


def test_the_bundle_s_options_are_checked_before_the_build(checkout):
    if not Path("/usr/bin/python3").exists():
        pytest.skip("needs the system's Python")
    assert_fails(checkout.dev("gpu-bundle", "--models", "absent", TB_PACKAGES="apt"), "absent.tb")
    assert "--models" in checkout.dev("gpu-bundle", "--help", TB_PACKAGES="apt").stdout
    assert checkout.calls("cmake") == []


def test_the_demo_keeps_only_a_sound_download(checkout, tmp_path):
    if not DEBIAN_DATA.exists() or not shutil.which("curl"):
        pytest.skip("needs curl and Debian's dataset-fashion-mnist")
    checkout.stand_in("cmake", "exit 1")
    mirror = shutil.copytree(DEBIAN_DATA, tmp_path / "mirror")
    demo = functools.partial(
        checkout.dev, "demo", TB_PACKAGES="apt", TB_FASHION_MNIST_URL=mirror.as_uri()
    )
    folder = checkout.folder / "cache" / "tb" / "fashion-mnist"
    labels = "t10k-labels-idx1-ubyte.gz"

    (mirror / labels).write_bytes(gzip.compress(b"other labels"))
    assert_fails(demo(), labels)
    assert not (folder / labels).exists()

    shutil.copy(DEBIAN_DATA / labels, mirror)
    assert "Building tbc tbrun" in demo().stderr
    assert {path.name for path in folder.iterdir()} == {path.name for path in mirror.iterdir()}
