"""Checks and measures tb on this machine's GPU, goes on past failures, and prints one report."""

import argparse
import os
import shutil
import signal
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from benchmark.options import list_of, one_of, seconds
from bundle.checks import STAGES, Check, Checks, Outcome
from bundle.contents import ARCHIVE, Contents
from bundle.host import examine_host
from bundle.report import Report
from bundle.runner import GRACE_SECONDS, Runner, Status


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--out", default="gpu-report", type=Path, metavar="DIR", help="for the report and the log")
    add("--seconds", default=570, type=seconds, help="to end within (default 570)")
    add("--stages", default=STAGES, type=list_of(one_of(STAGES)), help=f"of {','.join(STAGES)}")
    add("--no-peers", action="store_true", help="leave PyTorch out of the benchmarks")
    options = parser.parse_args()
    try:
        options.out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        parser.error(f"cannot create {options.out}: {error.strerror}")
    if not os.access(options.out, os.W_OK):
        parser.error(f"cannot write to {options.out}")
    return options


def main(bundle: Path) -> int:
    start = time.monotonic()
    options = parse_options()
    out = options.out.resolve()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        scratch = Path(folder)
        shutil.unpack_archive(bundle / ARCHIVE, scratch / "archive")
        host = examine_host(bundle, scratch)
        runner = Runner(host.env, start + options.seconds - GRACE_SECONDS, out / "log.txt")
        for number in signal.SIGINT, signal.SIGTERM:
            signal.signal(number, lambda *_: runner.stop())
        checks = Checks(bundle, scratch / "archive", out, host, runner, not options.no_peers)

        heading = [f"tb {Contents.read(bundle).revision}", *host.describe()]
        report = Report(heading, [stage for stage in STAGES if stage in options.stages])
        for group, workers in (checks.side_by_side(), host.cores), (checks.one_by_one(), 1):
            with ThreadPoolExecutor(workers) as pool:
                chosen = {pool.submit(_run, c): c for c in group if c.stage in options.stages}
                for future in as_completed(chosen):
                    check = chosen[future]
                    report.add(check.stage, future.result())
                    # Whatever ends this script, what is known by then has been saved.
                    report.save(out)
                    elapsed = time.monotonic() - start
                    print(f"[{elapsed:3.0f} s] {check.stage}: {check.name[:60]}", file=sys.stderr)

    print(f"\n{report.text()}\nIt took {time.monotonic() - start:.0f} s. The log is in {out}.")
    return int(report.has_failures())


def _run(check: Check) -> list[Outcome]:
    try:
        return check.run()
    except Exception as error:  # A mistake in one check must not cost the others.
        return [Outcome(check.name, Status.FAILED, f"the script raised {error!r}")]
