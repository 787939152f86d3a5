"""Measures how long a save stalls training, and whether memory grows over a long run."""

import argparse
import json
import re
import statistics
import sys
import tempfile
from pathlib import Path

from benchmark import BIN, TOOLS, Error
from benchmark.process import execute

SMALL_MODEL = TOOLS.parent / "test" / "e2e" / "models" / "convnet.tb"
MIB = 2**20

_SAVE = re.compile(r"^saved .* in ([\d.]+) s; training stalled for ([\d.]+) s$", re.MULTILINE)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default=SMALL_MODEL, help="a .tb file (a small one)")
    parser.add_argument("--steps", type=int, default=10_000, help="of the long run (10000)")
    parser.add_argument("--save-every", default="100", help="as for tbrun (100)")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--threads", type=int, help="as for tbrun")
    parser.add_argument("--folder", help="on the disk to write to (the temporary folder)")
    return parser.parse_args()


def report_run(artifact: Path, steps: int, options: argparse.Namespace) -> None:
    out = artifact.with_name(f"run-{steps}")
    words = ["--steps", steps, "--save-every", options.save_every, "--device", options.device]
    if options.threads:
        words += ["--threads", options.threads]
    output = execute(BIN / "tbrun", artifact, *words, "--out", out).output
    saves = _SAVE.findall(output)
    writes, stalls = ([float(save[i]) for save in saves] for i in range(2))
    size = max(path.stat().st_size for path in (out / "checkpoints").iterdir())
    peak = json.loads((out / "summary.json").read_text())["peak_memory_bytes"]
    print(
        f"{steps} steps: peak memory {peak / MIB:.2f} MiB; {len(saves)} saves of "
        f"{size / MIB:.2f} MiB, each written in {statistics.median(writes):.2f} s; stall "
        f"{statistics.median(stalls):.4f} s, at most {max(stalls):.4f} s",
        flush=True,
    )


def main() -> None:
    options = parse_options()
    try:
        with tempfile.TemporaryDirectory(dir=options.folder) as folder:
            artifact = Path(folder) / "model.bin"
            execute(
                BIN / "tbc", "compile", options.model, "--target", options.device, "-o", artifact
            )
            # Memory is flat if a tenth of the run needs as much as all of it.
            for steps in sorted({options.steps // 10, options.steps}):
                report_run(artifact, steps, options)
    except (Error, OSError) as error:
        sys.exit(f"bench-checkpoints: error: {error}")
