"""A tiny GPU bundle, whose script runs against the stand-ins, and against no driver at all."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from bundle.checks import Outcome
from bundle.host import examine_host
from bundle.report import MOST_CHARACTERS, Report
from bundle.runner import Runner, Status
from harness import ROOT, assert_fails, run, tbc
from stand_ins import LIBRARIES, TEST_BIN, require_cuda

MODEL = ROOT / "test" / "e2e" / "models" / "classifier.tb"
SEEDS = {"TB_SEEDS": "3"}
PROGRAMS_KIB = 64


def make_bundle(out, *options, check=True):
    require_cuda()
    tiny = ["--models", MODEL, "--batch", 4, "--target", "cuda", "--programs-kib", PROGRAMS_KIB]
    command = [sys.executable, "-m", "bundle.make", "--out", out, *tiny, *options]
    return run(*command, env=SEEDS | {"PYTHONPATH": str(ROOT / "tools")}, check=check)


def write_script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundle") / "made"
    make_bundle(folder)
    # It has to work wherever it is put.
    return folder.rename(folder.with_name("a bundle"))


@pytest.fixture(scope="module")
def programs(bundle):
    return json.loads((bundle / "contents.json").read_text())["programs"]


@pytest.fixture(scope="module")
def kernels(bundle, tmp_path_factory):
    """A folder with the exported programs, and with NAME.so for each NAME.bin of the bundle."""
    folder = tmp_path_factory.mktemp("kernels")
    run(TEST_BIN / "export-programs", folder, PROGRAMS_KIB * 1024, "--llvm", env=SEEDS)
    for precision in "f32", "bf16", "f16":
        flags = ["--target", "cuda", "--precision", precision, "-D", "batch=4", "--emit", "llvm"]
        tbc("compile", MODEL, *flags, "-o", folder / f"classifier-{precision}-4.ll")
    for source in folder.glob("*.ll"):
        run(TEST_BIN / "host-kernels", source, source.with_suffix(".so"))
    return folder


@pytest.fixture
def on_stand_ins(bundle, kernels, tmp_path):
    """Runs a copy of the bundle, whose programs tell the stand-ins where their kernels are."""
    copy = shutil.copytree(bundle, tmp_path / "bundle")
    choose = f'export TB_STANDIN_KERNELS="{kernels}/$(basename -- "$1" .bin).so"'
    write_script(copy / "bin" / "tbrun", f'{choose}; exec "{bundle}/bin/tbrun" "$@"')
    write_script(
        copy / "bin" / "run-programs",
        f"""while [ $# -gt 0 ]; do
          case $1 in */"$CRASH".bin) kill -SEGV $$; esac
          {choose}; "{bundle}/bin/run-programs" "$1" || exit; shift
        done""",
    )
    # It passes if it is given a command after its options, and finds a race if it is told to.
    write_script(
        tmp_path / "compute-sanitizer",
        """echo ========= COMPUTE-SANITIZER
        if [ "$2" = "$FINDS" ]; then
          printf '========= %s\\n' 'Error: Race reported' 'at k3_reduce' 'SUMMARY: 1 hazard'
          exit 99
        fi
        while [ "${1#--}" != "$1" ]; do shift 2; done; test -x "$1" """,
    )
    env = {
        "PATH": f"{tmp_path}:{os.environ['PATH']}",
        "LD_LIBRARY_PATH": str(LIBRARIES),
        "CUDA_VISIBLE_DEVICES": "0,1",
    }
    return lambda *options, **more: run_script(copy, tmp_path, *options, env=env | more)


def run_script(bundle, folder, *options, env):
    """Returns the result, and for each stage the status and note of each name."""
    out = folder / "out"
    command = [sys.executable, bundle / "run", "--out", out, "--no-peers", *options]
    result = run(*command, env=env, check=False)
    assert (out / "report.txt").read_text() in result.stdout, str(result)
    stages = json.loads((out / "report.json").read_text())["stages"]
    return result, {
        stage: {one["name"]: (one["status"], one["note"]) for one in outcomes}
        for stage, outcomes in stages.items()
    }


def statuses(*stages):
    return {status for stage in stages for status, _ in stage.values()}


def test_every_stage_passes_on_the_stand_ins(on_stand_ins, programs, tmp_path):
    result, stages = on_stand_ins()
    assert result.returncode == 0, str(result)
    assert all(statuses(stage) == {"ok"} for stage in stages.values()), str(result)
    assert stages["kernels"].keys() == set(programs)
    assert {"classifier-f32-4", "classifier-bf16-4", "classifier-f16-4"} < stages["verify"].keys()
    assert re.search(r"classifier-bf16-4: \S+ of the \S+ allowed", result.stdout)
    assert re.search(r"profile of `gradient`.*\n.*ms/step.*\n.* k\d+_", result.stdout)
    assert re.search(r"classifier, batch 4, f32.*\n.*samples/s.*\n +tb +[\d,.]+", result.stdout)
    assert "stand-in: " not in (tmp_path / "out" / "log.txt").read_text()


def test_it_goes_on_past_a_crash_a_wrong_product_and_a_race(on_stand_ins, programs):
    faults = {"CRASH": programs[1], "TB_STANDIN_FAULT": "matmul:0", "FINDS": "racecheck"}
    result, stages = on_stand_ins("--stages", "kernels,verify,sanitizer,profile", **faults)
    assert result.returncode == 1
    assert stages["kernels"][programs[1]] == ("FAILED", "killed: Segmentation fault")
    assert stages["kernels"].keys() == set(programs)
    assert "ok" in [stages["kernels"][name][0] for name in programs[2:]]
    assert "the CPU and the GPU part" in stages["verify"]["classifier-f32-4"][1]
    assert "Race reported at k3_reduce" in result.stdout
    assert stages["sanitizer"]["memcheck kernel tests"][0] == "ok"
    assert statuses(stages["profile"]) == {"ok"}


def test_without_a_gpu_every_stage_says_so(bundle, tmp_path):
    result, stages = run_script(bundle, tmp_path, env={"CUDA_VISIBLE_DEVICES": ""})
    assert result.returncode == 1
    assert "no GPU" in result.stdout.splitlines()[2]
    assert statuses(*stages.values()) == {"FAILED", "skipped"}
    for stage in "kernels", "verify", "profile", "benchmark":
        assert all(re.search("driver|GPU", note) for _, note in stages[stage].values())


def test_what_the_deadline_cuts_off_is_reported(on_stand_ins):
    _, stages = on_stand_ins("--seconds", 0)
    assert statuses(*stages.values()) == {"not reached"}


def test_only_what_the_machine_lacks_comes_from_wheels_and_the_bundle(tmp_path, monkeypatch):
    wheel = tmp_path / "site" / "nvidia" / "sample" / "lib"
    wheel.mkdir(parents=True)
    (wheel / "libsample.so.1").touch()
    monkeypatch.syspath_prepend(tmp_path / "site")
    monkeypatch.setattr("bundle.host.NVIDIA_LIBRARIES", ["libm.so.6", "libsample.so.1"])
    monkeypatch.delenv("LD_LIBRARY_PATH", raising=False)
    (tmp_path / "bin").mkdir()
    fallbacks = f":{tmp_path}/lib/curl:{tmp_path}/lib/mpi"
    for status, curl, fallback in (0, "libm.so.6", ""), (127, "libabsent.so.1", fallbacks):
        monkeypatch.setattr("bundle.host.CURL_LIBRARIES", [curl])
        write_script(tmp_path / "bin" / "tbrun", f"exit {status}")
        host = examine_host(tmp_path, tmp_path)
        assert host.env["LD_LIBRARY_PATH"] == f"{tmp_path}/lib:{wheel}{fallback}"
        assert host.has_mpirun == (not fallback)


def test_it_holds_all_libraries_but_the_system_s(bundle):
    env = {"LD_LIBRARY_PATH": f"{bundle}/lib:{bundle}/lib/curl:{bundle}/lib/mpi"}
    listing = run("ldd", *(bundle / "bin").iterdir(), env=env).stdout
    paths = [Path(path) for path in re.findall(r"=> (.*) \(", listing)]
    outside = {path.name.split(".")[0] for path in paths if bundle not in path.parents}
    assert outside <= {
        f"lib{name}" for name in ("c", "m", "dl", "pthread", "resolv", "rt", "gcc_s", "stdc++")
    }
    assert bundle / "lib" / "mpi" / "libmpi.so.40" in paths
    assert bundle / "lib" / "curl" / "libcrypto.so.3" in paths
    assert bundle / "lib" / "libz.so.1" in paths


def test_a_wrong_value_fails_its_program_and_the_next_still_runs(kernels, programs, tmp_path):
    name = "square_of_a_matrix-2"
    assert name in programs
    original = kernels / f"{name}.safetensors"
    values = load_file(original)
    key = next(key for key in values if key.startswith("expected."))
    values[key].flat[1] += 1e-3 * np.abs(values[key]).max()
    save_file(values, tmp_path / "wrong.safetensors", safe_open(original, "np").metadata())
    shutil.copy(kernels / f"{name}.bin", tmp_path / "wrong.bin")

    env = {"LD_LIBRARY_PATH": str(LIBRARIES), "TB_STANDIN_KERNELS": str(kernels / f"{name}.so")}
    paths = tmp_path / "wrong.bin", kernels / f"{name}.bin"
    result = run(TEST_BIN / "run-programs", *paths, env=env, check=False)
    assert result.returncode == 1
    assert re.fullmatch(rf"FAILED wrong: .* 1 of \d+ .*\[1\].*\nok {name}\n", result.stdout)


def test_a_bundle_that_is_too_large_is_refused(tmp_path):
    result = make_bundle(tmp_path / "bundle", "--limit-mib", 1, "--programs-kib", 1, check=False)
    assert_fails(result, "the limit is 1")
    assert list(tmp_path.iterdir()) == []


def test_only_a_bundle_is_replaced(tmp_path):
    (tmp_path / "notes").touch()
    assert_fails(make_bundle(tmp_path, check=False), "is no bundle")


def test_a_hang_fails_and_the_next_command_runs(tmp_path):
    runner = Runner(dict(os.environ), float("inf"), tmp_path / "log")
    assert runner.run("sleep", 600, limit=0).status is Status.FAILED
    assert runner.run("echo", "next", limit=600).output == "next\n"


def test_the_report_stays_short_however_much_fails():
    report = Report(["heading"], list("abcdef"))
    for stage in "abcdef":
        report.add(stage, [Outcome(str(n), Status.FAILED, f"cause {n} " * 99) for n in range(99)])
    assert len(report.text()) <= MOST_CHARACTERS
    assert report.text().count("FAILED: 0: cause 0") == 6
