"""Artifacts and data that the end-to-end tests share. Tests copy them before altering them."""

import functools

import pytest

from e2e import tiny
from harness import host_targets, tbrun


@pytest.fixture(scope="session")
def build(compile_model):
    """As `compile_model`, for this CPU alone."""
    return lambda model, **constants: compile_model(model, "--target", "cpu", **constants)


@pytest.fixture(params=["cpu", "cuda"])
def runner(request, compile_model, compile_cuda):
    """Maps a model and tbc's options to a function like `tbrun`, without its first argument."""

    def for_device(source, *options):
        if request.param == "cpu":
            return functools.partial(tbrun, compile_model(source, "--target", "cpu", *options))
        return functools.partial(compile_cuda(source, *options).run, "--device", "cuda")

    return for_device


@pytest.fixture(scope="session")
def classifier(build):
    return build(tiny.CLASSIFIER)


@pytest.fixture(scope="session")
def convnet(compile_model):
    return compile_model(
        tiny.CONVNET, *(f"--target={target}" for target in reversed(host_targets()))
    )


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    """103 samples for the classifier: 13 steps of 8."""
    return tiny.save(tiny.samples(103), tmp_path_factory.mktemp("data") / "data.safetensors")


@pytest.fixture(scope="session")
def images(tmp_path_factory):
    """22 pictures to train the convnet on, and 10 to evaluate it."""
    return tiny.write_images(tmp_path_factory.mktemp("images"), train=11, val=5)


@pytest.fixture(scope="session")
def trained(classifier, data, tmp_path_factory):
    """The run directory of the classifier's whole recipe."""
    out = tmp_path_factory.mktemp("trained")
    tbrun(classifier, "--data", data, "--eval-data", data, "--out", out)
    return out


@pytest.fixture(scope="session")
def resnet(compile_cuda):
    """The small ResNet in f32, for the CPU and the CUDA stand-ins."""
    return compile_cuda(tiny.RESNET, "--precision", "f32")


@pytest.fixture(scope="session")
def pictures(tmp_path_factory):
    """19 samples for the small ResNet: on two ranks, 3 steps, with none for rank 1 in the last."""
    return tiny.save(tiny.pictures(19), tmp_path_factory.mktemp("data") / "pictures.safetensors")
