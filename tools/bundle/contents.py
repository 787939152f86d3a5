"""What a bundle holds.

run             the script
contents.json   the class below
bin/            tbrun and run-programs
lib/            the libraries that they need, and in lib/mpi those of Open MPI
tools/          the benchmark, its peers and this package
archive.tar.xz  the folders programs/, checked/ and measured/
"""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

FILE = "contents.json"
ARCHIVE = "archive.tar.xz"


@dataclass(frozen=True)
class Model:
    """An artifact."""

    name: str
    path: str
    """In the archive."""
    precision: str
    flops: float
    """Of a step."""


@dataclass(frozen=True)
class Contents:
    revision: str
    programs: list[str]
    """The kernel tests. The first are small, and reach the most."""
    checked: list[Model]
    """At a small batch, with code for the CPU and PTX."""
    measured: list[Model]
    """At a reference launch. The first is the headline, and has code for the CPU too."""

    def write(self, bundle: Path) -> None:
        (bundle / FILE).write_text(json.dumps(asdict(self), indent=2) + "\n")

    @classmethod
    def read(cls, bundle: Path) -> Self:
        fields = json.loads((bundle / FILE).read_bytes())
        for key in "checked", "measured":
            fields[key] = [Model(**model) for model in fields[key]]
        return cls(**fields)
