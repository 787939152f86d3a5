"""Gathers the shared libraries that the bundle's programs need."""

import re
import shutil
from pathlib import Path

from benchmark.process import execute

# Every machine has these, and its own must be used: NVIDIA's libraries are linked against them.
_OF_THE_SYSTEM = re.compile(r"(ld-linux.*|lib(c|dl|gcc_s|m|pthread|rt|stdc\+\+|util))\.so")
_MPI = "libmpi.so"


def copy_libraries(programs: list[Path], folder: Path) -> None:
    """What only Open MPI needs goes to the subfolder `mpi`, since mpirun needs the host's own."""
    libraries = _needed_by(*programs)
    mpi = {name: path for name, path in libraries.items() if name.startswith(_MPI)}
    under_mpi = _needed_by(*mpi.values())
    others = [
        path
        for name, path in libraries.items()
        if name not in under_mpi and not name.startswith("libmpi")
    ]
    only_for_mpi = (mpi | under_mpi).keys() - _needed_by(*others).keys()
    (folder / "mpi").mkdir(parents=True)
    for name, path in libraries.items():
        shutil.copyfile(path, (folder / "mpi" if name in only_for_mpi else folder) / name)


def _needed_by(*files: Path) -> dict[str, Path]:
    """By name, and also those that are needed through others."""
    listing = "".join(execute("ldd", file).output for file in files)
    found = re.findall(r"^\s*(\S+) => (/.*) \(0x", listing, re.MULTILINE)
    return {name: Path(path) for name, path in found if not _OF_THE_SYSTEM.match(name)}
