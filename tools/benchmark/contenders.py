"""tb and PyTorch, each run as a fresh process on the same work."""

import json
import math
import re
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, Self

from benchmark import BIN, TOOLS, Error
from benchmark.artifact import Artifact
from benchmark.hosts import mpi_launcher
from benchmark.launches import Launch
from benchmark.process import Finished, execute

# The ways to run PyTorch, as options of peers.throughput.
PEERS = {
    "eager": [],
    "channels-last": ["--channels-last"],
    "compile": ["--compile"],
    "compile-channels-last": ["--compile", "--channels-last"],
}
# Every contender leaves its first step untimed, and times at least this many.
LEAST_TIMED_STEPS = 2
# Every contender prints such a line as its first step ends.
FIRST_STEP = r"(epoch 1 +)?step 1\b"


@dataclass(frozen=True)
class Work:
    """What the contenders have in common."""

    launch: Launch
    kind: str
    threads: int
    """Of each rank."""
    tf32: bool
    seconds: float
    link: str | None = None
    """The rate between two hosts that share out the ranks."""


@dataclass(frozen=True)
class Run:
    samples_per_sec: float
    peak_bytes: int
    """Of the rank that took most: resident memory, or the device's on a GPU."""
    first_step_seconds: float
    bytes_sent: int | None = None
    """By one rank in a step, where that is known."""


class Contender(Protocol):
    def run(self, work: Work, caches: Path) -> Run:
        """`caches` is a folder of its own, which is empty in the first round."""


class Tb:
    def __init__(self, artifact: Artifact, flags: Sequence[object]):
        self._artifact = artifact
        self._flags = flags
        self._trial: Run | None = None

    def run(self, work: Work, caches: Path) -> Run:
        trial = self._trial = self._trial or self._try_out(work, caches)
        samples = work.seconds * trial.samples_per_sec
        steps = math.ceil(samples / (work.launch.batch * work.launch.devices))
        with tempfile.TemporaryDirectory() as out:
            self._train(work, caches, max(steps, LEAST_TIMED_STEPS), "--out", out)
            summary = json.loads((Path(out) / "summary.json").read_text())
        peak_bytes = summary["cuda"]["memory_bytes"] if work.kind == "cuda" else trial.peak_bytes
        speed, bytes_sent = summary["samples_per_sec"], summary["bytes_sent_per_step"]
        return Run(speed, peak_bytes, trial.first_step_seconds, bytes_sent)

    def _try_out(self, work: Work, caches: Path) -> Run:
        """A short run meets the cold caches, and shows how many steps fill the time. Like the peer
        it saves nothing, so its memory holds no copy for a checkpoint."""
        finished = self._train(work, caches, 1)
        start = (self._artifact.compile_seconds or 0) + finished.seconds_until(FIRST_STEP)
        speed = re.findall(r"([\d.]+) samples/s", finished.output)[-1]
        amount, unit = re.findall(r"peak memory: ([\d.]+) (.)iB", finished.output)[-1]
        return Run(float(speed), round(float(amount) * 1024 ** " KMGT".index(unit)), start)

    def _train(self, work: Work, caches: Path, timed_steps: int, *options: object) -> Finished:
        command: list[object] = [BIN / "tbrun", self._artifact.path, "--device", work.kind]
        command += ["--threads", work.threads, "--steps", 1 + timed_steps, *self._flags, *options]
        if work.kind == "cuda":
            command += ["--plans", caches / "plans.json", *(["--tf32"] if work.tf32 else [])]
        with mpi_launcher(work.launch.devices, work.link) as mpirun:
            return execute(*mpirun, *command, env={"CUDA_CACHE_PATH": caches})


@dataclass(frozen=True)
class PyTorch:
    """An installation of it."""

    python: str
    version: str

    @classmethod
    def find(cls, python: str | None) -> Self:
        """tools/dev's by default, which it may now install, in sight and outside the timings."""
        command = [python] if python else [str(TOOLS / "dev"), "python"]
        script = (
            "import importlib.metadata as packages, sys\n"
            "print(sys.executable, *(p.version for p in packages.distributions(name='torch')), "
            "sep='\\n')"
        )
        try:
            result = subprocess.run([*command, "-c", script], stdout=subprocess.PIPE, text=True)
        except OSError as error:
            raise Error(f"cannot run {command[0]}: {error.strerror}") from None
        found = result.stdout.splitlines()
        if result.returncode != 0 or len(found) < 2:
            raise Error(f"{' '.join(command)} has no PyTorch")
        return cls(*found[:2])

    def matmul_peak(self, precision: str, tf32: bool) -> float:
        """The operations a second of one GPU."""
        command = [self.python, "-m", "peers.peak", precision, *(["--tf32"] if tf32 else [])]
        return float(execute(*command, env={"PYTHONPATH": TOOLS}).output.split()[-1])


@dataclass(frozen=True)
class Peer:
    pytorch: PyTorch
    name: str

    def run(self, work: Work, caches: Path) -> Run:
        launch = work.launch
        flags: list[object] = [launch.model, "--device", work.kind, *PEERS[self.name]]
        flags += ["--batch", launch.batch, "--precision", launch.precision]
        flags += ["--threads", work.threads, *(["--tf32"] if work.tf32 else [])]
        flags += ["--seconds", work.seconds, "--least-steps", LEAST_TIMED_STEPS]
        env: dict[str, Any] = {
            "PYTHONPATH": TOOLS,
            "OMP_NUM_THREADS": work.threads,
            "CUDA_CACHE_PATH": caches,
            "TORCHINDUCTOR_CACHE_DIR": caches,
        }
        with tempfile.TemporaryDirectory() as folder:
            launcher: list[object] = []
            if launch.devices > 1:
                launcher = _torchrun(launch.devices, Path(folder))
                flags += ["--store", Path(folder) / "ranks"]
                env |= _LOOPBACK_ONLY
            command = [self.pytorch.python, *launcher, "-m", "peers.throughput", *flags]
            finished = execute(*command, env=env)
        result = json.loads(next(line for _, line in finished.lines if line.startswith("{")))
        first_step = finished.seconds_until(FIRST_STEP)
        return Run(result["samples_per_sec"], result["peak_bytes"], first_step)


# PyTorch's TCP store listens on every interface, so launcher and ranks meet through files instead.
_LOOPBACK_ONLY = {
    "TORCH_DISABLE_SHARE_RDZV_TCP_STORE": 1,
    "GLOO_SOCKET_IFNAME": "lo",
    "NCCL_SOCKET_IFNAME": "lo",
}


def _torchrun(ranks: int, folder: Path) -> list[object]:
    return [
        *("-m", "torch.distributed.run", "--nnodes=1", f"--nproc-per-node={ranks}"),
        *("--rdzv-backend=c10d", "--rdzv-conf=store_type=file", "--local-addr=127.0.0.1"),
        f"--rdzv-endpoint={folder / 'launcher'}",
    ]
