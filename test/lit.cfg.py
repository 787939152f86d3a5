"""Runs `.tb` and `.mlir` files as tests: `lit test`, or `lit -v FILE` for one.

The programs come from `build/`, or from the folder given as `--param build=FOLDER`.
"""

import os
import subprocess
from pathlib import Path

import lit.formats

config = globals()["config"]
lit_config = globals()["lit_config"]

tests = Path(__file__).resolve().parent
build = Path(lit_config.params.get("build", tests.parent / "build")).resolve()


def llvm_prefix() -> Path:
    """Where the LLVM that the build uses is installed."""
    cache = build / "CMakeCache.txt"
    for line in cache.read_text().splitlines() if cache.exists() else []:
        if line.startswith("LLVM_DIR:"):
            return Path(line.partition("=")[2]).resolve().parents[2]  # PREFIX/lib/cmake/llvm
    raise SystemExit(f"lit: {build} holds no build; run `tools/dev build` first")


config.name = "tb"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".tb"]
config.excludes = ["Inputs", "e2e", "fixtures", "parity", "unit"]
config.test_source_root = str(tests)
config.test_exec_root = str(build / "test" / "lit")

# Debian keeps FileCheck, not and split-file in bin, and conda-forge in libexec.
llvm = llvm_prefix()
folders = [build / "bin", llvm / "bin", llvm / "libexec" / "llvm", config.environment["PATH"]]
config.environment["PATH"] = os.pathsep.join(map(str, folders))

# CUDA_HOME says where the toolkit is, or hides it.
if "CUDA_HOME" in os.environ:
    config.environment["CUDA_HOME"] = os.environ["CUDA_HOME"]
probe = [build / "bin" / "tbc", "compile", tests / "compiler" / "codegen" / "cpu_bf16.mlir"]
if (
    b"needs the CUDA toolkit"
    not in subprocess.run([*probe, "--emit", "ptx"], capture_output=True).stderr
):
    config.available_features.add("cuda-toolkit")
