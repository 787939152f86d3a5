"""`tbc compile --memory-limit` trades time for memory, and changes no result."""

import re

import pytest

from e2e import tiny
from harness import MODELS, assert_fails, inspect, tbc, tbrun


def smallest_size(source, *options):
    result = tbc(
        "compile", source, *options, "--memory-limit", "1K", "--emit", "planned", check=False
    )
    assert_fails(result, "does not fit")
    return int(re.search(r"smallest that it can have is (\d+)M", result.stderr)[1]) << 20


def test_a_limit_is_kept_and_changes_no_bit(compile_model, tmp_path):
    source = MODELS / "resnet20_v2.tb"
    options = ["--target", "cpu", "-D", "batch=32"]
    free = compile_model(source, *options)
    most, least = inspect(free)["memory_bytes"], smallest_size(source, *options)
    assert least < 0.6 * most
    tbrun(free, "--steps", 2, "--out", tmp_path / "free")

    flops = [next(iter(inspect(free)["by_target"].values()))["step"]["flops"]]
    for limit in [(most + least) // 2, least]:
        artifact = compile_model(source, *options, "--memory-limit", str(limit))
        facts = inspect(artifact)
        assert facts["memory_bytes"] <= limit
        flops.append(next(iter(facts["by_target"].values()))["step"]["flops"])
        tbrun(artifact, "--steps", 2, "--out", tmp_path / str(limit))
        assert tiny.weight_bytes(tmp_path / str(limit)) == tiny.weight_bytes(tmp_path / "free")
    assert flops[0] < flops[1] < flops[2]


def test_a_gpu_computes_the_same_under_a_limit(compile_cuda, tmp_path):
    options = ["-D", "batch=128", "--precision", "bf16"]
    free = compile_cuda(tiny.RESNET, *options, targets=("cuda",))
    target = inspect(free.artifact)["by_target"]["cuda"]
    limit = target["memory_bytes"] - target["memory"]["activations"] // 10
    limited = compile_cuda(tiny.RESNET, *options, "--memory-limit", str(limit), targets=("cuda",))
    assert inspect(limited.artifact)["memory_bytes"] <= limit
    free.run("--steps", 1, "--out", tmp_path / "free")
    limited.run("--steps", 1, "--out", tmp_path / "limited")
    assert tiny.weight_bytes(tmp_path / "limited") == tiny.weight_bytes(tmp_path / "free")


def test_a_roomy_limit_changes_nothing(compile_model):
    free, limited = (
        compile_model(tiny.CONVNET, "--target", "cpu", *options)
        for options in [(), ("--memory-limit", "1G")]
    )
    assert limited.read_bytes() == free.read_bytes()


@pytest.mark.parametrize("size", ["lots", "-5M", "1Q"])
def test_a_size_that_is_none_is_refused(size):
    assert_fails(
        tbc("compile", tiny.CONVNET, f"--memory-limit={size}", check=False), "--memory-limit"
    )


def test_a_limit_leaves_the_stage_that_is_emitted_alone():
    options = ["--target", "cpu", "--memory-limit", "1G", "--emit", "scheduled"]
    assert 'tb.stage = "scheduled"' in tbc("compile", tiny.CONVNET, *options).stdout
