"""What can be known of the generated kernels without a GPU: their registers and their traffic."""

import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import MODELS, inspect, run, tbc
from stand_ins import compile_for_stand_ins, read_reports, require_cuda

SMALL_RESNET = Path(__file__).parent / "models" / "small_resnet.tb"
# In a large batch, threads take the most at once.
BATCH = 256


def ptxas():
    require_cuda()
    folders = [Path(os.environ.get("CUDA_HOME", "/usr/local/cuda")) / "bin", os.environ["PATH"]]
    return shutil.which("ptxas", path=os.pathsep.join(map(str, folders)))


# The three differ little, and ptxas takes a minute for a large model.
@pytest.mark.parametrize(
    "precision",
    ["bf16", *(pytest.param(name, marks=pytest.mark.slow) for name in ["f32", "f16"])],
)
@pytest.mark.parametrize("model", sorted(path.stem for path in MODELS.glob("*.tb")))
def test_no_kernel_spills(model, precision, tmp_path):
    program = ptxas()
    ptx = tmp_path / "kernels.ptx"
    options = ["-D", f"batch={BATCH}", "--precision", precision]
    tbc("compile", MODELS / f"{model}.tb", *options, "--emit", "ptx", "-o", ptx)

    def assemble(architecture):
        return run(program, f"-arch={architecture}", "-v", ptx, "-o", tmp_path / architecture)

    with ThreadPoolExecutor() as pool:
        results = list(pool.map(assemble, ["sm_80", "sm_90"]))
    kernels = set(re.findall(r"\.entry (\w+)", ptx.read_text()))
    for result in results:
        spills = dict(re.findall(r"properties for (\w+)\n.* (\d+) bytes spill st", result.stderr))
        assert kernels <= spills.keys()
        assert [name for name, size in spills.items() if size != "0"] == []


def test_resnet50_moves_at_most_70_gb_in_a_step(compile_model):
    require_cuda()
    options = ["--precision", "bf16", "--target", "cuda"]
    facts = inspect(compile_model(MODELS / "resnet50.tb", *options, batch=256))
    target = facts["by_target"]["cuda"]
    assert target["step"]["bytes_moved"] <= 70e9
    # Three for each convolution and for the classifier, less the gradient of the images.
    assert target["step"]["library_calls"] == 3 * 54 - 1
    assert target["launches"]["update"] <= 10


@pytest.mark.parametrize("precision", ["f32", "bf16"])
def test_the_count_of_bytes_is_what_the_kernels_move(precision, tmp_path):
    model = compile_for_stand_ins(tmp_path, SMALL_RESNET, "--precision", precision)
    model.run("--steps", 1, report=tmp_path / "report")
    launches = read_reports(tmp_path / "report")[0]["launches"]
    step = inspect(model.artifact)["by_target"]["cuda"]["step"]
    assert sum(len(launch["kernels"]) for launch in launches) == step["launches"]
    assert sum(launch["library_calls"] for launch in launches) == step["library_calls"]
    moved = sum(launch["distinct_bytes"] for launch in launches)
    assert 0.98 * step["bytes_moved"] <= moved <= step["bytes_moved"]
