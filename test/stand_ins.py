"""Compiles models for the CUDA stand-ins of test/cuda, and runs tbrun against those."""

import json
import os
import shutil
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness import BIN, run, tbc, tbrun

TEST_BIN = BIN.parent / "test" / "bin"
LIBRARIES = BIN.parent / "test" / "stand-ins"


def _has_toolkit():
    """Looks where tbc does."""
    if home := os.environ.get("CUDA_HOME"):
        roots = [Path(home)]
    else:
        roots = [Path("/usr/local/cuda")]
        if ptxas := shutil.which("ptxas"):
            roots.append(Path(ptxas).resolve().parents[1])
    return any((root / "nvvm" / "libdevice").exists() for root in roots)


def require_cuda():
    """Skips the test where the build or the machine has no CUDA toolkit."""
    if not _has_toolkit():
        pytest.skip("needs the CUDA toolkit")
    if not (LIBRARIES / "libcuda.so.1").exists():
        pytest.skip("this build has no CUDA support")


@dataclass
class Model:
    """An artifact, and its CUDA kernels compiled for the host."""

    artifact: Path
    kernels: Path

    def env(self, **settings):
        """The environment that runs it on the stand-ins. `gpus=1` sets TB_STANDIN_GPUS."""
        variables = {f"TB_STANDIN_{name.upper()}": str(value) for name, value in settings.items()}
        return variables | {
            "LD_LIBRARY_PATH": str(LIBRARIES),
            "TB_STANDIN_KERNELS": str(self.kernels),
            "CUDA_VISIBLE_DEVICES": "0,1,2,3,4,5,6,7",
            "XDG_CACHE_HOME": str(self.artifact.parent),
        }

    def run(self, *arguments, ranks=None, check=True, env=None, **settings):
        """Runs tbrun, with `env` added last. No stand-in may find a contract broken."""
        env = self.env(**settings) | (env or {})
        result = tbrun(self.artifact, *arguments, ranks=ranks, check=check, env=env)
        assert "stand-in: " not in result.stderr, str(result)
        return result


def compile_for_stand_ins(folder, source, *arguments, targets=("cpu", "cuda"), **constants):
    """Compiles a Path or .tb text into `folder`. The rest is as for the fixture `compile_model`."""
    require_cuda()
    if not isinstance(source, Path):
        text, source = source, folder / "model.tb"
        source.write_text(textwrap.dedent(text))
    model = Model(folder / f"{source.stem}.bin", folder / "kernels.so")
    defines = [word for name, value in constants.items() for word in ("-D", f"{name}={value}")]
    command = ["compile", source, *arguments, *defines]
    tbc(*command, *(f"--target={target}" for target in targets), "-o", model.artifact)
    gpu = next(target for target in targets if target.startswith("cuda"))
    tbc(*command, "--target", gpu, "--emit", "llvm", "-o", folder / "kernels.ll")
    run(TEST_BIN / "host-kernels", folder / "kernels.ll", model.kernels)
    return model


def read_reports(prefix):
    """What each process of a run with `report=prefix` did, in the order of their GPUs."""
    paths = prefix.parent.glob(f"{prefix.name}.*.json")
    reports = [json.loads(path.read_text()) for path in paths]
    return sorted(reports, key=lambda report: report["device"])
