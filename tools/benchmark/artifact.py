"""A compiled model, and what tbc says of it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from benchmark import BIN, Error
from benchmark.launches import Launch
from benchmark.process import execute


@dataclass(frozen=True)
class Artifact:
    path: Path
    launch: Launch
    flops_per_sample: float
    """Of a training step. A multiply-add counts as two, and every product as if it were direct."""
    compile_seconds: float | None = None

    @classmethod
    def compile(cls, source: Path, launch: Launch, flags: Sequence[str], path: Path) -> Self:
        shape = ["-D", f"batch={launch.batch}", "--precision", launch.precision]
        seconds = execute(BIN / "tbc", "compile", source, "-o", path, *shape, *flags).seconds
        return cls._from_facts(path, inspect(path), seconds)

    @classmethod
    def load(cls, path: Path) -> Self:
        """On a machine without tbc, M.json beside M.bin holds what `tbc inspect --json` printed."""
        if (BIN / "tbc").exists():
            return cls._from_facts(path, inspect(path))
        facts = path.with_suffix(".json")
        try:
            return cls._from_facts(path, facts.read_bytes())
        except (OSError, ValueError, LookupError, TypeError):
            raise Error(
                f"{BIN} holds no tbc, so {facts} must hold the output of `tbc inspect --json`"
            ) from None

    @classmethod
    def _from_facts(cls, path: Path, text: str | bytes, seconds: float | None = None) -> Self:
        facts = json.loads(text)
        launch = Launch(facts["name"], facts["batch"], facts["precision"])
        # A target that pads its operands counts more than the model needs.
        flops = min(target["step"]["flops"] for target in facts["by_target"].values())
        return cls(path, launch, flops / launch.batch, seconds)


def inspect(path: Path) -> str:
    return execute(BIN / "tbc", "inspect", path, "--json").output
