"""Runs the programs that are measured."""

import os
import re
import subprocess
import tempfile
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from benchmark import Error

# --quiet drops the banner that mpirun adds to a rank's own message when the rank fails.
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "--quiet"]

_CAUSE = re.compile(r"\berror:|^[\w.\[\]: ]*(Error|Exception)\b.*: ")


@dataclass
class Finished:
    lines: list[tuple[float, str]]
    """Its standard output, with the seconds from its start to each line."""
    errors: str
    seconds: float

    @property
    def output(self) -> str:
        return "".join(line for _, line in self.lines)

    def seconds_until(self, pattern: str) -> float:
        for seconds, line in self.lines:
            if re.match(pattern, line):
                return seconds
        raise Error(f"no line of the output matches `{pattern}`")


def execute(*command: object, env: Mapping[str, object] | None = None) -> Finished:
    """Runs a command, with `env` added to the environment. It must succeed."""
    words = [str(word) for word in command]
    variables = os.environ | {name: str(value) for name, value in (env or {}).items()}
    with tempfile.TemporaryFile("w+", errors="replace") as errors:
        start = time.perf_counter()
        try:
            process = subprocess.Popen(
                words,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=errors,
                env=variables,
                text=True,
                errors="replace",
            )
        except OSError as error:
            raise Error(f"cannot run {words[0]}: {error.strerror}") from None
        with process:
            try:
                lines = [(time.perf_counter() - start, line) for line in process.stdout or ()]
                process.wait()
            finally:
                # On an interrupt. A launcher that is asked to stop takes its ranks with it.
                process.terminate()
        seconds = time.perf_counter() - start
        errors.seek(0)
        if process.returncode != 0:
            status = f"{Path(words[0]).name} ended with status {process.returncode}"
            raise Error(find_cause(errors.read()) or status)
        return Finished(lines, errors.read(), seconds)


def find_cause(output: str) -> str:
    """The line that says why a program failed: its first error or exception, or else its last."""
    lines = [line.strip() for line in output.splitlines() if line.strip()]
    cause = next(filter(_CAUSE.search, lines), lines[-1] if lines else "")
    # It goes into a message that has said as much.
    return cause.replace("error: ", "", 1)
