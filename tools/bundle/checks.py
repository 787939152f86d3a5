"""What the bundle runs, and in which order."""

import json
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from benchmark.process import MPIRUN
from benchmark.table import format_case
from bundle.contents import Contents, Model
from bundle.host import Host
from bundle.runner import Result, Runner, Status

STAGES = "kernels", "verify", "ranks", "sanitizer", "profile", "benchmark"

# Enough to share the loading of cuDNN, and few enough for a short limit on a hang.
PROGRAMS_PER_PROCESS = 12
SANITIZED_PROGRAMS = 24
PROFILED_KERNELS = 12
# Limits in seconds, so that a hang leaves time for the rest. A driver can take half a minute to
# compile a model's PTX, and torch.compile a minute and a half.
PROGRAMS_LIMIT = 90
MODEL_LIMIT = 180
HEADLINE_LIMIT = 330


@dataclass(frozen=True)
class Outcome:
    name: str
    status: Status
    note: str = ""
    """One line: why it is not `OK`, or else its main figure, if it has one."""
    table: list[str] = field(default_factory=list)
    data: Any = None


@dataclass(frozen=True)
class Check:
    stage: str
    name: str
    run: Callable[[], list[Outcome]]


class Checks:
    def __init__(
        self, bundle: Path, archive: Path, out: Path, host: Host, runner: Runner, with_peers: bool
    ):
        self._bundle = bundle
        self._archive = archive
        self._out = out
        self._host = host
        self._runner = runner
        self._with_peers = with_peers
        self._contents = Contents.read(bundle)

    def side_by_side(self) -> list[Check]:
        """Those that can share the machine. Most of their time goes to compiling PTX."""
        programs, models = self._contents.programs, self._contents.checked
        checks = [_check("verify", model.name, self._verify, model, 2, 2) for model in models]
        for first in range(0, len(programs), PROGRAMS_PER_PROCESS):
            names = programs[first : first + PROGRAMS_PER_PROCESS]
            checks.append(Check("kernels", ", ".join(names), partial(self._kernels, names)))

        # Loss scaling makes the ranks agree on the most.
        scaled = next(model for model in models if model.precision == "f16")
        checks.append(_check("ranks", f"{scaled.name}, NCCL on one rank", self._one_rank, scaled))
        checks.append(_check("ranks", f"{scaled.name}, a rank a GPU", self._all_ranks, scaled))

        narrow = (model for model in models if model.precision == "bf16")
        smallest = min(narrow, key=lambda model: model.flops)
        cases = {
            "kernel tests": self._run_programs(programs[:SANITIZED_PROGRAMS]),
            smallest.name: self._tbrun(smallest, "--steps", 2),
        }
        for tool in "memcheck", "racecheck", "synccheck":
            for name, command in cases.items():
                checks.append(_check("sanitizer", f"{tool} {name}", self._sanitize, tool, command))
        return checks

    def one_by_one(self) -> list[Check]:
        """Those that need all of the machine, the most valuable first."""
        if not self._contents.measured:
            return []
        headline, *others = self._contents.measured
        both = "channels-last,compile-channels-last"
        checks = [
            _check("profile", headline.name, self._profile, headline),
            _check("benchmark", headline.name, self._benchmark, headline, both, 2, HEADLINE_LIMIT),
            # Kernels take other forms at sizes that fill the GPU.
            _check("verify", f"{headline.name} as measured", self._verify, headline, 1, None),
        ]
        eager = "eager,channels-last"
        checks += [_check("benchmark", m.name, self._benchmark, m, eager, 1) for m in others]
        return checks

    def _tbrun(self, model: Model, *flags: object) -> list[object]:
        artifact = self._archive / model.path
        return [self._bundle / "bin" / "tbrun", artifact, "--device", "cuda", *flags]

    def _run_programs(self, names: list[str]) -> list[object]:
        paths = (self._archive / "programs" / f"{name}.bin" for name in names)
        return [self._bundle / "bin" / "run-programs", *paths]

    def _kernels(self, names: list[str]) -> list[Outcome]:
        """Starts again after a program that ends the process, which so costs only that program."""
        outcomes: list[Outcome] = []
        while rest := names[len(outcomes) :]:
            result = self._runner.run(*self._run_programs(rest), limit=PROGRAMS_LIMIT)
            lines = re.findall(r"^(ok|FAILED) ([^\s:]+):? ?(.*)", result.output, re.MULTILINE)
            outcomes += [Outcome(name, Status(word), why) for word, name, why in lines]
            # It stops by itself only at a failure that it has reported.
            if result.status is not Status.OK and (not lines or lines[-1][0] == Status.OK):
                unreported = rest[len(lines)] if len(lines) < len(rest) else f"after {rest[-1]}"
                outcomes.append(Outcome(unreported, result.status, result.cause))
            elif not lines:
                outcomes.append(Outcome(rest[0], Status.FAILED, "run-programs printed nothing"))
        return outcomes

    def _verify(self, name: str, model: Model, steps: int, threads: int | None) -> Outcome:
        flags = ["--verify", "--steps", steps, "--threads", threads or self._host.cores]
        result = self._runner.run(*self._tbrun(model, *flags), limit=MODEL_LIMIT)
        rows = re.findall(
            r"^(\w+) +(.+?) +\d+ +(\S+e\S+) +(\S+e\S+)  ", result.output, re.MULTILINE
        )
        if result.status is not Status.OK or not rows:
            return _outcome(name, result)
        entry, kind, error, allowed = max(rows, key=lambda row: float(row[2]) / float(row[3]))
        return Outcome(name, Status.OK, f"{error} of the {allowed} allowed, in {kind} of `{entry}`")

    def _one_rank(self, name: str, model: Model) -> Outcome:
        command = self._tbrun(model, "--steps", 5, "--threads", 1, "--collectives", "nccl")
        return _outcome(name, self._runner.run(*command, limit=MODEL_LIMIT))

    def _all_ranks(self, name: str, model: Model) -> Outcome:
        gpus = len(self._host.gpus)
        if gpus < 2 or not self._host.has_mpirun:
            return Outcome(name, Status.SKIPPED, "needs two GPUs and Open MPI's mpirun")
        command = self._tbrun(model, "--steps", 5, "--threads", 1, "--check-replicas")
        return _outcome(name, self._runner.run(*MPIRUN, "-np", gpus, *command, limit=MODEL_LIMIT))

    def _sanitize(self, name: str, tool: str, command: list[object]) -> Outcome:
        if not self._host.sanitizer:
            return Outcome(name, Status.SKIPPED, "there is no compute-sanitizer")
        # cuDNN tries calls that fail as it looks for plans, and tbrun checks its own.
        flags = ["--tool", tool, "--error-exitcode", "99", "--report-api-errors", "no"]
        if tool != "memcheck":
            # Only the generated kernels. The libraries' can go out of bounds through a mistake of
            # tb's, but their barriers are their own affair, and are slow to check.
            flags += ["--kernel-name", "regex=^k[0-9]+_.*"]
        result = self._runner.run(self._host.sanitizer, *flags, *command, limit=MODEL_LIMIT)
        findings = re.findall(r"^=+ +(?!COMPUTE-SANITIZER)(\S.*)", result.output, re.MULTILINE)
        # Its last line is a summary, so any before that are findings.
        if result.status is Status.FAILED and len(findings) > 1:
            return Outcome(name, Status.FAILED, " ".join(findings[:2]))
        return _outcome(name, result)

    def _profile(self, name: str, model: Model) -> Outcome:
        flags = ["--steps", 6, "--profile", "--plans", self._out / "plans.json"]
        result = self._runner.run(*self._tbrun(model, *flags), limit=MODEL_LIMIT)
        table = re.findall(r"^device: .*", result.output, re.MULTILINE)
        for profile in re.finditer(r"^profile of .*? total$", result.output, re.M | re.DOTALL):
            title, headings, *kernels, total = profile[0].splitlines()
            kernels = kernels[:PROFILED_KERNELS]
            table += [title, headings, *kernels, total] if "`gradient`" in title else [title, total]
        return Outcome(name, result.status, result.cause, table)

    def _benchmark(
        self, name: str, model: Model, peers: str, rounds: int, limit: float = MODEL_LIMIT
    ) -> Outcome:
        artifact = self._archive / model.path
        saved = artifact.with_suffix(".results")
        command = [sys.executable, self._bundle / "tools" / "bench", "--artifact", artifact]
        flags = ["--device", "cuda", "--tf32", "--seconds", 2, "--rounds", rounds, "--json", saved]
        if self._with_peers and self._host.pytorch:
            flags += ["--peers", peers, "--python", sys.executable]
        result = self._runner.run(*command, *flags, limit=limit)
        if not saved.exists():
            return _outcome(name, result)
        report = json.loads(saved.read_text())
        table = [line for case in report["cases"] for line in format_case(case)]
        return Outcome(name, result.status, result.cause, table, report)


def _check(stage: str, name: str, run: Callable[..., Outcome], *arguments: object) -> Check:
    return Check(stage, name, lambda: [run(name, *arguments)])


def _outcome(name: str, result: Result) -> Outcome:
    return Outcome(name, result.status, result.cause)
