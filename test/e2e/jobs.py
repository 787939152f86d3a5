"""Runs tbrun in the background, signals it, and reads and alters its checkpoints."""

import contextlib
import ctypes
import ctypes.util
import json
import os
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from harness import BIN, MPIRUN, TIMEOUT_SECONDS, Result, read_metrics, run

PREEMPTED = 75

# The environment for a disk that has no locks, and on which checkpoints hang.
FAULTY_DISK = {"LD_PRELOAD": str(BIN.parent / "test" / "lib" / "libfaulty_disk.so")}


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.005)
    return value


class Job(contextlib.AbstractContextManager):
    """A tbrun, alone or under mpirun, that ends with its `with` block at the latest."""

    def __init__(self, *arguments, ranks=None, env=None, launcher=()):
        launcher = launcher if ranks is None else [*MPIRUN, "-np", ranks]
        self.command = [str(word) for word in (*launcher, BIN / "tbrun", *arguments)]
        self.files = contextlib.ExitStack()
        # mpirun keeps its session here, and cannot clear that away when it is killed.
        self.folder = Path(self.files.enter_context(tempfile.TemporaryDirectory()))
        places = ["TMPDIR", "OMPI_MCA_btl_vader_backing_directory"]
        self.process = subprocess.Popen(
            self.command,
            stdin=subprocess.DEVNULL,
            stdout=self.files.enter_context((self.folder / "stdout").open("w")),
            stderr=self.files.enter_context((self.folder / "stderr").open("w")),
            env=os.environ | dict.fromkeys(places, str(self.folder)) | (env or {}),
            # Tests may themselves run where Ctrl-C is ignored.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    def __exit__(self, *_):
        self.kill()
        self.files.close()

    def result(self):
        texts = [(self.folder / name).read_text() for name in ("stdout", "stderr")]
        return Result(self.command, self.process.returncode, *texts)

    def wait_for(self, condition):
        """Waits for a condition, or for a text in the output. The job must not end before that."""

        def holds():
            has_ended = self.process.poll() is not None
            value = condition() if callable(condition) else condition in self.result().output
            assert value or not has_ended, str(self.result())
            return value

        return wait_until(holds)

    def children(self):
        return [
            int(pid) for pid in run("pgrep", "-P", self.process.pid, check=False).stdout.split()
        ]

    def pid_of(self, rank):
        mark = f"OMPI_COMM_WORLD_RANK={rank}\0".encode()
        return next(p for p in self.children() if mark in Path(f"/proc/{p}/environ").read_bytes())

    def finish(self):
        self.process.wait(TIMEOUT_SECONDS)
        return self.result()

    def kill(self):
        """As when the machine goes down."""
        if self.process.poll() is None:
            with contextlib.suppress(OSError):
                for pid in self.children():
                    os.kill(pid, signal.SIGKILL)
            self.process.kill()
        self.process.wait()


def checkpoint_path(run_directory, step):
    return run_directory / "checkpoints" / f"step-{step:012}.safetensors"


def saved_steps(run_directory):
    paths = (run_directory / "checkpoints").glob("step-*.safetensors")
    return sorted(int(path.stem.removeprefix("step-")) for path in paths)


def timeless_metrics(run_directory):
    return [line | {"samples_per_sec": None} for line in read_metrics(run_directory)]


def read_metadata(checkpoint):
    with safe_open(checkpoint, "numpy") as file:
        return file.metadata()


def read_record(checkpoint):
    return json.loads(read_metadata(checkpoint)["tb.record"])


def checksum(metadata, tensors):
    """As docs/checkpoints.md defines it."""
    xxh3 = ctypes.CDLL(ctypes.util.find_library("xxhash")).XXH3_64bits_withSeed
    xxh3.argtypes = [ctypes.c_char_p, ctypes.c_size_t, ctypes.c_uint64]
    xxh3.restype = ctypes.c_uint64
    types = {"float32": "F32", "float64": "F64", "int32": "I32", "int64": "I64", "bool": "BOOL"}
    entries = sorted(entry for entry in metadata.items() if entry[0] != "tb.checksum")
    parts = [text.encode() for entry in entries for text in entry]
    for name, tensor in sorted(tensors.items()):
        parts += [name.encode(), types[tensor.dtype.name].encode()]
        parts += [np.array(tensor.shape, "<i8").tobytes(), tensor.tobytes()]
    value = 0
    for part in parts:
        value = xxh3(part, len(part), value)
    return f"{value:016x}"


def rewrite(checkpoint, version="1", **counters):
    """Replaces a checkpoint by a valid one with other counters."""
    tensors, metadata, record = (f(checkpoint) for f in (load_file, read_metadata, read_record))
    record["counters"] |= counters
    step = record["counters"]["steps"]
    record["metrics"] = json.dumps(json.loads(record["metrics"]) | {"step": step})
    metadata |= {"tb.checkpoint": version, "tb.record": json.dumps(record)}
    metadata["tb.checksum"] = checksum(metadata, tensors)
    checkpoint.unlink()
    save_file(tensors, checkpoint_path(checkpoint.parents[1], step), metadata)
