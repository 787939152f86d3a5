"""Runs commands until a deadline, and logs them."""

import contextlib
import enum
import os
import shlex
import signal
import subprocess
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path

from benchmark.process import find_cause

# For a command that is asked to stop, which the benchmark uses to write what it has.
GRACE_SECONDS = 5
_POLL_SECONDS = 0.1
# Of each end of a command's output.
_LOGGED_CHARACTERS = 50_000


class Status(enum.StrEnum):
    OK = "ok"
    FAILED = "FAILED"
    SKIPPED = "skipped"
    """The machine lacks something that it needs."""
    NOT_REACHED = "not reached"
    """The deadline came before its end."""


@dataclass(frozen=True)
class Result:
    status: Status
    output: str = ""
    cause: str = ""
    """Why it is not `OK`."""


class Runner:
    """May be used from several threads."""

    def __init__(self, env: dict[str, str], deadline: float, log: Path):
        self._env = env
        self._deadline = deadline
        self._log = log
        self._lock = threading.Lock()
        log.write_text("")

    def stop(self) -> None:
        """Moves the deadline to now."""
        self._deadline = 0

    def run(self, *command: object, limit: float) -> Result:
        """A command that takes over `limit` seconds has failed, and leaves its time to the rest."""
        words = [str(word) for word in command]
        start = time.monotonic()
        if start >= self._deadline:
            return Result(Status.NOT_REACHED)
        with tempfile.TemporaryFile("w+", errors="replace") as file:
            try:
                process = subprocess.Popen(
                    words,
                    stdin=subprocess.DEVNULL,
                    stdout=file,
                    stderr=file,
                    env=self._env,
                    process_group=0,
                )
            except OSError as error:
                return Result(Status.FAILED, cause=f"cannot run {words[0]}: {error.strerror}")
            while process.poll() is None and time.monotonic() < min(start + limit, self._deadline):
                time.sleep(_POLL_SECONDS)
            code, seconds = process.poll(), time.monotonic() - start
            if code is None:
                _end(process)
            file.seek(0)
            result = _judge(code, file.read(), seconds, limit)
        self._record(words, result, seconds)
        return result

    def _record(self, words: list[str], result: Result, seconds: float) -> None:
        output = result.output
        if len(output) > 2 * _LOGGED_CHARACTERS:
            output = f"{output[:_LOGGED_CHARACTERS]}\n[...]\n{output[-_LOGGED_CHARACTERS:]}"
        with self._lock, self._log.open("a") as log:
            log.write(f"$ {shlex.join(words)}\n{output}[{result.status}, {seconds:.1f} s]\n\n")


def _judge(code: int | None, output: str, seconds: float, limit: float) -> Result:
    if code == 0:
        return Result(Status.OK, output)
    if code is None and seconds < limit:
        return Result(Status.NOT_REACHED, output, f"stopped after {seconds:.0f} s")
    if code is None:
        return Result(Status.FAILED, output, f"no end after {limit:.0f} s")
    if code < 0:
        return Result(Status.FAILED, output, f"killed: {signal.strsignal(-code)}")
    return Result(Status.FAILED, output, find_cause(output) or f"exit status {code}")


def _end(process: subprocess.Popen[bytes]) -> None:
    """Does not wait for the kill, which a stuck GPU can hold up."""
    process.terminate()
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(GRACE_SECONDS)
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
