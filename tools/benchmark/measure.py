"""Compiles each launch, and lets the contenders take turns at it.

Taking turns makes a change in the machine's load or clock fall on all of them alike. One that fails
drops out, and the others go on.
"""

import argparse
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from benchmark import BIN, MODELS, Error
from benchmark.artifact import Artifact
from benchmark.contenders import Contender, Peer, PyTorch, Tb, Work
from benchmark.process import execute
from benchmark.results import COMPRESSED, TB, TB_WITH_DATA, Case, identify
from benchmark.table import name_case


class Session:
    """Keeps what launches share, with the artifacts in `folder`."""

    def __init__(self, options: argparse.Namespace, pytorch: PyTorch | None, folder: Path):
        self._options = options
        self._pytorch = pytorch
        self._folder = folder
        self._artifacts: dict[tuple[object, ...], Artifact] = {}

    def measure(self, case: Case) -> None:
        """Fills `case` in as it goes, so that an interrupt loses only one run."""
        print(name_case(identify(case.work)), file=sys.stderr)
        try:
            case.artifact = case.artifact or self._compile(case.work)
        except Error as error:
            case.failures[TB] = str(error)
            return
        contenders = self._contenders(case.artifact) | self._compressed(case)
        with tempfile.TemporaryDirectory() as folder:
            for number in range(1, self._options.rounds + 1):
                for index, (name, contender) in enumerate(contenders.items()):
                    if name not in case.failures:
                        outcome = _take_turn(case, name, contender, Path(folder) / str(index))
                        print(f"  round {number}: {name}: {outcome}", file=sys.stderr)
                if number == 1 or case.work.kind == "cpu":
                    self._measure_peak(case)

    def _compile(self, work: Work, *defines: str) -> Artifact:
        launch = replace(work.launch, devices=1)
        key = (launch, *defines)
        if key not in self._artifacts:
            flags = ["--target", self._options.target or work.kind, *self._options.tbc, *defines]
            path = self._folder / f"{len(self._artifacts)}.bin"
            source = MODELS / f"{launch.model}.tb"
            self._artifacts[key] = Artifact.compile(source, launch, flags, path)
        return self._artifacts[key]

    def _contenders(self, artifact: Artifact) -> dict[str, Contender]:
        flags, data = self._options.tbrun, self._options.data
        contenders: dict[str, Contender] = {TB: Tb(artifact, flags)}
        if data:
            contenders[TB_WITH_DATA] = Tb(artifact, [*flags, "--data", data])
        if self._pytorch:
            for name in self._options.peers:
                contenders[f"PyTorch {name}"] = Peer(self._pytorch, name)
        return contenders

    def _compressed(self, case: Case) -> dict[str, Contender]:
        contenders: dict[str, Contender] = {}
        for method in self._options.compress:
            defines = "-D", f"compress={method}", "-D", f"ratio={self._options.ratio}"
            try:
                artifact = self._compile(case.work, *defines)
            except Error as error:
                case.failures[COMPRESSED + method] = str(error)
            else:
                contenders[COMPRESSED + method] = Tb(artifact, self._options.tbrun)
        return contenders

    def _measure_peak(self, case: Case) -> None:
        work = case.work
        try:
            if work.kind == "cpu":
                # A busy host can only lower it, so the best of the rounds is the truest.
                peak = float(execute(BIN / "fma-peak", case.hardware()).output)
                case.peak_flops_per_sec = max(peak, case.peak_flops_per_sec or 0)
            elif self._pytorch:
                one_gpu = self._pytorch.matmul_peak(work.launch.precision, work.tf32)
                case.peak_flops_per_sec = one_gpu * case.hardware()
        except Error as error:
            case.failures["the peak's measurement"] = str(error)


def _take_turn(case: Case, name: str, contender: Contender, caches: Path) -> str:
    caches.mkdir(exist_ok=True)
    try:
        run = contender.run(case.work, caches)
    except Error as error:
        case.failures[name] = str(error)
        return "failed"
    case.runs.setdefault(name, []).append(run)
    return f"{run.samples_per_sec:,.2f} samples/s"
