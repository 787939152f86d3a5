"""tools/bench from its command line to its exit status."""

import argparse
import json
import signal
import sys
import tempfile
from dataclasses import asdict, replace
from pathlib import Path

from benchmark import Error
from benchmark.artifact import Artifact
from benchmark.compare import Baseline
from benchmark.contenders import PyTorch, Work
from benchmark.launches import choose_launches, reference_models
from benchmark.machine import Machine, find_machine
from benchmark.measure import Session
from benchmark.options import parse_options
from benchmark.results import Case, Json, identify, summarize
from benchmark.table import format_case, name_case


def main() -> None:
    options = parse_options()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        run(options)
    except Error as error:
        sys.stdout.flush()
        sys.exit(f"tools/bench: error: {error}")


def run(options: argparse.Namespace) -> None:
    machine = find_machine(options.device)
    cases = plan(options, machine)
    baseline = read_baseline(options.compare, machine, cases) if options.compare else None
    pytorch = PyTorch.find(options.python) if options.peers else None

    problems = []
    try:
        with tempfile.TemporaryDirectory() as folder:
            session = Session(options, pytorch, Path(folder))
            for case in cases:
                session.measure(case)
    except KeyboardInterrupt:
        problems.append("interrupted, so the results are not whole")

    results = summarize([case for case in cases if case.runs or case.failures])
    print(f"{machine}, and PyTorch {pytorch.version}" if pytorch else machine)
    for result in results:
        print("", *format_case(result), sep="\n")
    if options.json:
        report = {
            "machine": asdict(machine),
            "pytorch": pytorch.version if pytorch else None,
            "arguments": sys.argv[1:],
            "cases": results,
        }
        options.json.write_text(json.dumps(report, indent=2) + "\n")
    if baseline and has_regressed(baseline, options.compare, results):
        problems.append(f"tb has regressed since {options.compare}")
    if any(case.failures for case in cases):
        problems.append("some runs failed; the table says why")
    if problems:
        raise Error("; ".join(problems))


def plan(options: argparse.Namespace, machine: Machine) -> list[Case]:
    on_gpus = machine.kind == "cuda"
    if options.tf32 and not on_gpus:
        raise Error("--tf32 is for GPUs, and this is a run on the CPU")
    if on_gpus and max(options.devices, default=1) > machine.gpus:
        raise Error(f"--devices {max(options.devices)}: this machine has {machine}")

    artifact = Artifact.load(options.artifact) if options.artifact else None
    if artifact:
        launches = [replace(artifact.launch, devices=count) for count in options.devices or [1]]
    else:
        chosen = options.batch, options.precision, options.devices
        launches = [
            launch
            for model in dict.fromkeys(options.models or reference_models(machine.kind))
            for launch in choose_launches(machine.kind, model, *chosen)
            if not on_gpus or launch.devices <= machine.gpus
        ]

    cases = []
    for launch in launches:
        threads = options.threads or max(1, machine.cores // launch.devices)
        tf32 = options.tf32 and launch.precision == "f32"
        work = Work(launch, machine.kind, threads, tf32, options.seconds, options.link)
        cases.append(Case(work, artifact))
    return cases


def read_baseline(path: Path, machine: Machine, cases: list[Case]) -> Baseline:
    """Refuses a useless one now, before the measurements take their time."""
    baseline = Baseline.read(path)
    if baseline.machine != machine.name:
        raise Error(f"{path} was measured on {baseline.machine}, and this is {machine.name}")
    if not any(name_case(identify(case.work)) in baseline.cases for case in cases):
        held = "; ".join(baseline.cases) or "no run of tb"
        raise Error(f"{path} has none of these launches; it holds {held}")
    return baseline


def has_regressed(baseline: Baseline, path: Path, results: list[Json]) -> bool:
    verdicts = [verdict for result in results if (verdict := baseline.judge(result))]
    print(f"\nBeside {path}", *(f"  {line}" for line, _ in verdicts), sep="\n")
    return any(regressed for _, regressed in verdicts)
