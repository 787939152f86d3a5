"""What the machine offers, and the environment in which the bundle's programs run there."""

import importlib.metadata
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

NVIDIA_LIBRARIES = "libcudnn.so.9", "libcublasLt.so.13", "libnccl.so.2"
CURL_LIBRARIES = ["libcurl.so.4", "libcrypto.so.3"]
# A broken driver can hang whatever asks it anything.
_QUESTION_SECONDS = 30


@dataclass(frozen=True)
class Host:
    env: dict[str, str]
    cores: int
    gpus: list[str]
    has_mpirun: bool
    sanitizer: str | None
    pytorch: str | None
    notes: list[str]
    """Where the libraries come from."""

    def describe(self) -> list[str]:
        gpus = f"{len(self.gpus)} x {self.gpus[0]}" if self.gpus else "no GPU"
        pytorch = f"PyTorch {self.pytorch}" if self.pytorch else "no PyTorch"
        return [f"{gpus}, {self.cores} cores, {pytorch}", *self.notes]


def examine_host(bundle: Path, scratch: Path) -> Host:
    env = os.environ | {
        "TB_BUILD_DIR": str(bundle),
        "PYTHONPATH": _join(bundle / "tools", os.environ.get("PYTHONPATH")),
        "PYTHONDONTWRITEBYTECODE": "1",
        # Nothing is left behind, and plans that were timed on a busy GPU are not kept.
        "TMPDIR": str(scratch),
        "XDG_CACHE_HOME": str(scratch / "cache"),
        "CUDA_CACHE_PATH": str(scratch / "cache" / "cuda"),
    }

    def search_too(folder: Path) -> None:
        env["LD_LIBRARY_PATH"] = _join(env.get("LD_LIBRARY_PATH"), folder)

    def can_load(library: str) -> bool:
        script = f"import ctypes; ctypes.CDLL('{library}')"
        return _ask(env, sys.executable, "-c", script) is not None

    search_too(bundle / "lib")
    notes = []
    for library in NVIDIA_LIBRARIES:
        if can_load(library):
            continue
        if wheel := _find_in_wheels(library):
            search_too(wheel.parent)
        notes.append(f"{library}: {wheel or 'not on the library path, nor in a wheel'}")

    if not all(map(can_load, CURL_LIBRARIES)):
        search_too(bundle / "lib" / "curl")

    has_mpi = _ask(env, bundle / "bin" / "tbrun", "--version") is not None
    if not has_mpi:
        search_too(bundle / "lib" / "mpi")
        notes.append("Open MPI: the bundle's, which is enough for one rank")
    launcher = _ask(env, "mpirun", "--version") or ""

    script = "from benchmark.machine import gpu_names; print(*gpu_names(), sep='\\n')"
    gpus = (_ask(env, sys.executable, "-c", script) or "").strip().splitlines()
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
    folders = _join(env.get("PATH"), toolkit / "bin", toolkit / "compute-sanitizer")
    return Host(
        env=env,
        cores=len(os.sched_getaffinity(0)),
        gpus=gpus,
        has_mpirun=has_mpi and ("Open MPI" in launcher or "OpenRTE" in launcher),
        sanitizer=shutil.which("compute-sanitizer", path=folders),
        pytorch=next((p.version for p in importlib.metadata.distributions(name="torch")), None),
        notes=notes,
    )


def _find_in_wheels(library: str) -> Path | None:
    matches = (path for root in sys.path for path in Path(root).glob(f"nvidia/*/lib/{library}"))
    return next(matches, None)


def _ask(env: dict[str, str], *command: str | Path) -> str | None:
    """What the command prints, or None if it fails."""
    try:
        return subprocess.run(
            command, env=env, capture_output=True, text=True, timeout=_QUESTION_SECONDS, check=True
        ).stdout
    except (OSError, subprocess.SubprocessError):
        return None


def _join(*folders: str | Path | None) -> str:
    return os.pathsep.join(str(folder) for folder in folders if folder)
