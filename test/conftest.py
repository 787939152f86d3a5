"""Fixtures for all Python tests. Helpers that need no set-up are in harness.py."""

import functools
import textwrap
from pathlib import Path

import pytest

from harness import host_targets, tbc
from stand_ins import compile_for_stand_ins


@pytest.fixture(scope="session")
def compile_model(tmp_path_factory):
    """Compiles a model, given as a Path or as .tb text, and returns the artifact's path.

    Further arguments go to tbc, and keywords set constants:
    `compile_model(MODELS / "resnet50.tb", "--target", "cpu", batch=2)`.
    Equal calls share one artifact, so copy it before altering it.
    """

    @functools.cache
    def compile_once(model, *arguments, **constants):
        folder = tmp_path_factory.mktemp("model")
        source = model
        if not isinstance(model, Path):
            source = folder / "model.tb"
            source.write_text(textwrap.dedent(model))
        artifact = folder / f"{source.stem}.bin"
        defines = [word for name, value in constants.items() for word in ("-D", f"{name}={value}")]
        tbc("compile", source, "-o", artifact, *arguments, *defines)
        return artifact

    return compile_once


@pytest.fixture(scope="session")
def compile_cuda(tmp_path_factory):
    """As `compile_model`, but gives a `stand_ins.Model`, or skips where there is no toolkit."""

    @functools.cache
    def compile_once(model, *arguments, **options):
        return compile_for_stand_ins(tmp_path_factory.mktemp("cuda"), model, *arguments, **options)

    return compile_once


@pytest.fixture(params=host_targets())
def cpu_target(request):
    """Runs a test once for each CPU level that this machine has."""
    return request.param
