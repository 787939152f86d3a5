"""Gathers the shared libraries that the bundle's programs need."""

import re
import shutil
from pathlib import Path

from benchmark.process import execute

# Every machine has these, and its own must be used: NVIDIA's libraries are linked against them.
_OF_THE_SYSTEM = re.compile(r"(ld-linux.*|lib(c|dl|gcc_s|m|pthread|resolv|rt|stdc\+\+|util))\.so")
# The bundle's copies of these serve only where the host has none: mpirun needs the host's own MPI,
# and Python and ssh its OpenSSL.
_FALLBACKS = {"mpi": ("libmpi",), "curl": ("libcurl.so", "libcrypto.so")}


def copy_libraries(programs: list[Path], folder: Path) -> None:
    """What only one of the fallbacks needs goes to a subfolder of that name."""
    libraries = _needed_by(*programs)
    groups = {}
    for group, prefixes in _FALLBACKS.items():
        roots = {name: path for name, path in libraries.items() if name.startswith(prefixes)}
        groups[group] = roots | _needed_by(*roots.values())
        (folder / group).mkdir(parents=True)
    others = [
        path for name, path in libraries.items() if all(name not in g for g in groups.values())
    ]
    common = _needed_by(*others)
    for name, path in libraries.items():
        users = [group for group, members in groups.items() if name in members]
        is_private = len(users) == 1 and name not in common
        shutil.copyfile(path, (folder / users[0] if is_private else folder) / name)


def _needed_by(*files: Path) -> dict[str, Path]:
    """By name, and also those that are needed through others."""
    listing = "".join(execute("ldd", file).output for file in files)
    found = re.findall(r"^\s*(\S+) => (/.*) \(0x", listing, re.MULTILINE)
    return {name: Path(path) for name, path in found if not _OF_THE_SYSTEM.match(name)}
