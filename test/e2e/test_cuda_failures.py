"""Which device a run takes, and what it says when a GPU cannot be used."""

import re

import pytest

from e2e import tiny
from harness import BIN, MPIRUN, assert_fails, read_summary, run
from stand_ins import LIBRARIES, read_reports


@pytest.fixture(scope="module")
def hopper_only(compile_cuda):
    return compile_cuda(tiny.CLASSIFIER, targets=("cuda:sm_90",))


@pytest.mark.parametrize(
    ("options", "settings", "device", "reason"),
    [
        ([], {}, "cuda", "every rank has a GPU"),
        ([], {"gpus": 0}, "cpu", "shows no GPU"),
        ([], {"capability": 75}, "cpu", "too old for the cuda code"),
        (["--device", "cpu"], {"driver_version": 12040}, "cpu", ""),
        (["--target", "cuda"], {}, "cuda", ""),
    ],
)
def test_a_run_says_which_device_it_took(resnet, tmp_path, options, settings, device, reason):
    result = resnet.run("--steps", 0, "--out", tmp_path, *options, **settings)
    assert read_summary(tmp_path)["device"] == device
    assert re.search(rf"^device: {device}.*{reason}", result.stdout, re.MULTILINE)


def run_with_visible_gpus(model, lists, *arguments, **settings):
    """Runs a rank for each list of GPUs."""
    ranks = [
        [":", "-np", 1, "env", f"CUDA_VISIBLE_DEVICES={gpus}", BIN / "tbrun", model.artifact]
        for gpus in lists
    ]
    words = [word for rank in ranks for word in [*rank, *arguments]][1:]
    return run(*MPIRUN, *words, env=model.env(**settings))


def test_each_rank_may_see_only_its_own_gpu(resnet, tmp_path):
    options = ["--steps", 1, "--out", tmp_path]
    run_with_visible_gpus(resnet, ["5", "3"], *options, report=tmp_path / "report")
    assert [report["device"] for report in read_reports(tmp_path / "report")] == [3, 5]
    assert read_summary(tmp_path)["cuda"]["collectives"].startswith("NCCL")


def test_one_rank_without_a_gpu_puts_all_on_the_cpu(resnet):
    result = run_with_visible_gpus(resnet, ["0", ""], "--steps", 1)
    assert re.search(r"^device: cpu.*shows no GPU", result.stdout, re.MULTILINE)


@pytest.mark.parametrize(("capability", "code"), [(90, "cubin"), (100, "PTX")])
def test_the_cubin_is_taken_where_it_fits(hopper_only, capability, code):
    assert f"code: {code}" in hopper_only.run("--steps", 1, capability=capability).stdout


@pytest.mark.parametrize(
    ("options", "settings", "fragments"),
    [
        (["--device", "cuda"], {"gpus": 0}, ["shows no GPU", "--device cpu"]),
        ([], {"driver_version": 12040}, ["supports CUDA 12.4", "upgrade", "--device cpu"]),
        ([], {"cudnn_version": 8907}, ["libcudnn.so.9 is too old", "8.9.7", "--device cpu"]),
        (["--collectives", "nccl"], {"nccl_version": 2708}, ["libnccl.so.2 is too old", "2.7.8"]),
        (["--device", "cpu", "--target", "cuda"], {}, ["--target cuda is for a GPU"]),
        (["--device", "cuda", "--target", "cuda:sm_90"], {}, ["has no CUDA target cuda:sm_90"]),
        (["--timeout", 0], {}, ["--timeout"]),
        (["--collectives", "gloo"], {}, ["--collectives"]),
    ],
)
def test_a_gpu_that_cannot_be_used_gives_the_cure(resnet, tmp_path, options, settings, fragments):
    result = resnet.run("--out", tmp_path / "run", *options, check=False, **settings)
    assert_fails(result, *fragments)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("options", "settings", "fragments"),
    [
        ([], {"gpus": 0}, ["has only CUDA code", "shows no GPU", "tbc compile --target cpu"]),
        ([], {"capability": 86}, ["sm_86 of host", "tbc compile --target cuda:sm_86"]),
        (["--device", "cpu"], {}, ["has no target cpu"]),
        (["--verify"], {}, ["--verify needs CPU code"]),
    ],
)
def test_an_artifact_for_one_gpu_alone_says_how_to_compile(
    hopper_only, options, settings, fragments
):
    assert_fails(hopper_only.run(*options, check=False, **settings), *fragments)


def test_only_the_libraries_in_use_are_loaded(resnet, hopper_only, tmp_path):
    for library in ("libcuda.so.1", "libcublasLt.so.13"):
        (tmp_path / library).symlink_to(LIBRARIES / library)
    # An empty file ends the loader's search, so a real library cannot take its place.
    for library in ("libcudnn.so.9", "libnccl.so.2"):
        (tmp_path / library).touch()
    env = {"LD_LIBRARY_PATH": str(tmp_path), "CUDA_HOME": str(tmp_path)}
    hopper_only.run("--steps", 1, env=env)
    result = resnet.run(env=env, check=False)
    assert_fails(result, "libcudnn.so.9 cannot be loaded", "install cuDNN", "--device cpu")


def test_too_little_memory_names_a_batch_that_fits(compile_cuda):
    def start(batch):
        model = compile_cuda(tiny.CLASSIFIER, targets=("cuda",), batch=batch, width=1024)
        return model.run("--steps", 0, memory=560 << 20, check=False)

    result = start(8192)
    assert_fails(result, "not enough memory on GPU 0", "would need", "is free", "activations")
    fitting = start(re.search(r"-D batch=(\d+), which fits", result.stderr)[1])
    assert fitting.returncode == 0, str(fitting)


def test_ranks_on_one_gpu_add_up(resnet):
    result = resnet.run(ranks=2, gpus=1, memory=800 << 20, check=False)
    assert_fails(result, "2 ranks would need 1.06 GiB", "no batch size")


@pytest.mark.parametrize(
    ("fault", "fragments"),
    [
        ("nccl_init_hang:1", ["gave up waiting for NCCL to connect", "--timeout"]),
        ("nccl_hang:1:0", ["gave up waiting for NCCL's first sums"]),
        ("nccl_hang:1:4", ["`gradient` and `update` on GPU", "at step", "after 2 s"]),
    ],
)
def test_a_stuck_rank_trips_the_deadline(resnet, fault, fragments):
    result = resnet.run("--steps", 5, "--timeout", 2, ranks=2, fault=fault, check=False)
    assert_fails(result, *fragments, "every rank answers")
    # Both ranks wait, and either may be the first to give up.
    assert re.search(r"error: rank (\d): .* on GPU \1 ", result.stderr)


def test_an_error_in_one_ranks_nccl_ends_all(resnet):
    result = resnet.run("--steps", 5, ranks=2, fault="nccl_error:1:4", check=False)
    assert_fails(result, "rank 1: a sum over the ranks with NCCL failed", "NCCL_DEBUG")
