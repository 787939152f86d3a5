"""A short run on real images learns about as much as PyTorch's."""

import pytest

from harness import MODELS, read_summary, shared_data, tbrun


@pytest.mark.slow
def test_resnet20_learns_cifar10(compile_model, tmp_path):
    data = shared_data("cifar10")
    artifact = compile_model(MODELS / "resnet20_v2.tb", batch=128)
    settings = ["--epochs", 10, "--momentum", 0.9, "--bn-decay", 0.9]
    tbrun(artifact, "--data", data, *settings, "--out", tmp_path, timeout=3600)
    scores = read_summary(tmp_path)["eval"]
    assert scores["samples"] == 2000
    assert scores["top1"] >= 0.62
