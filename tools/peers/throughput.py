"""Times PyTorch's training steps on one synthetic batch, for tools/bench, and prints JSON.

Under torchrun every rank has a batch of its own, and DistributedDataParallel joins them.
"""

import argparse
import gc
import json
import math
import os
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import cast

import torch
from torch import distributed, nn

from peers import RECIPES
from peers.training import Trainer

AUTOCAST = {"f32": None, "bf16": torch.bfloat16, "f16": torch.float16}
RANK = int(os.environ.get("RANK", "0"))
RANKS = int(os.environ.get("WORLD_SIZE", "1"))


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("model", choices=RECIPES)
    add("--device", required=True, choices=["cpu", "cuda"])
    add("--batch", required=True, type=int, help="of each rank")
    add("--precision", required=True, choices=AUTOCAST)
    add("--threads", required=True, type=int)
    add("--seconds", required=True, type=float, help="to time, after one untimed step")
    add("--least-steps", required=True, type=int, help="to time")
    add("--tf32", action="store_true")
    add("--channels-last", action="store_true")
    add("--compile", action="store_true")
    add("--store", type=Path, help="a new file through which torchrun's ranks meet")
    return parser.parse_args()


def set_up(options: argparse.Namespace) -> torch.device:
    torch.manual_seed(RANK)
    torch.set_num_threads(options.threads)
    # As tbrun does.
    torch.set_flush_denormal(True)
    device = torch.device("cpu")
    if options.device == "cuda":
        device = torch.device("cuda", RANK)
        torch.cuda.set_device(device)
        torch.backends.cudnn.benchmark = True
        torch.backends.cudnn.allow_tf32 = options.tf32
        torch.set_float32_matmul_precision("high" if options.tf32 else "highest")
    if options.store:
        backend = "nccl" if device.type == "cuda" else "gloo"
        distributed.init_process_group(
            backend, f"file://{options.store}", rank=RANK, world_size=RANKS
        )
    return device


def make_step(options: argparse.Namespace, device: torch.device) -> Callable[[], object]:
    recipe = RECIPES[options.model]()
    network = recipe.network().to(device)
    images, labels = (tensor.to(device) for tensor in recipe.random_batch(options.batch))
    if options.channels_last:
        network = network.to(memory_format=torch.channels_last)
    if options.channels_last and images.ndim == 4:
        images = images.contiguous(memory_format=torch.channels_last)
    trainer = Trainer(recipe, network, AUTOCAST[options.precision])

    # Wrappers rename the parameters, so they come after the optimizer has grouped them by name.
    if distributed.is_initialized():
        # As in tb, each rank keeps its own running statistics during training.
        trainer.network = nn.parallel.DistributedDataParallel(
            network, broadcast_buffers=False, gradient_as_bucket_view=True
        )
    if options.compile:
        trainer.network = cast(nn.Module, torch.compile(trainer.network))
    rate = recipe.rate(0, options.batch * RANKS)
    return lambda: trainer.queue_step(images, labels, rate)


def time_steps(step: Callable[[], object], count: int, device: torch.device) -> float:
    """Waits for a GPU only after the last of them."""
    start = time.perf_counter()
    for _ in range(count):
        step()
    if device.type == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter() - start


def most_of_ranks(value: float, device: torch.device) -> float:
    if not distributed.is_initialized():
        return value
    tensor = torch.tensor(value, dtype=torch.float64, device=device)
    distributed.all_reduce(tensor, distributed.ReduceOp.MAX)
    return tensor.item()


def peak_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated()
    # Unlike getrusage's figure, this one owes nothing to the parent process.
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def main() -> None:
    options = parse_options()
    device = set_up(options)
    step = make_step(options, device)

    time_steps(step, 1, device)
    if RANK == 0:
        print("step 1", flush=True)
    if options.compile:
        # What compiling leaves behind, such as its garbage, would otherwise slow the timed steps.
        gc.collect()
        time_steps(step, 1, device)
    if device.type == "cuda":
        # The workspaces that cuDNN's search has tried are no part of a step.
        torch.cuda.reset_peak_memory_stats()

    # Each stretch of steps shows how many more are needed to fill the time.
    steps, seconds, more = 0, 0.0, options.least_steps
    while more > 0:
        seconds += most_of_ranks(time_steps(step, more, device), device)
        steps += more
        more = math.ceil((options.seconds - seconds) * steps / seconds)

    result = {
        "samples_per_sec": steps * options.batch * RANKS / seconds,
        "peak_bytes": int(most_of_ranks(peak_bytes(device), device)),
    }
    if RANK == 0:
        print(json.dumps(result), flush=True)
    if distributed.is_initialized():
        distributed.destroy_process_group()


if __name__ == "__main__":
    main()
