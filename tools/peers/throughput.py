"""Times PyTorch's training steps on one synthetic batch, for tools/bench, and prints JSON."""

import argparse
import json
import time

import torch

from peers import RECIPES
from peers.training import Trainer

# The first steps choose kernels and touch memory for the first time.
WARMUP_STEPS = 2
AUTOCAST = {"f32": None, "bf16": torch.bfloat16, "f16": torch.float16}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=RECIPES)
    parser.add_argument("--batch", required=True, type=int)
    parser.add_argument("--steps", required=True, type=int, help="with the untimed warm-up")
    parser.add_argument("--threads", required=True, type=int)
    parser.add_argument("--precision", required=True, choices=AUTOCAST)
    parser.add_argument("--channels-last", action="store_true")
    options = parser.parse_args()

    torch.manual_seed(0)
    torch.set_num_threads(options.threads)
    recipe = RECIPES[options.model]()
    network = recipe.network()
    images, labels = recipe.random_batch(options.batch)
    if options.channels_last:
        network = network.to(memory_format=torch.channels_last)
        images = images.contiguous(memory_format=torch.channels_last)
    trainer = Trainer(recipe, network, AUTOCAST[options.precision])

    ends = []
    for _ in range(options.steps):
        trainer.step(images, labels, recipe.rate(0, options.batch))
        ends.append(time.perf_counter())
    samples = options.batch * (options.steps - WARMUP_STEPS)
    seconds = ends[-1] - ends[WARMUP_STEPS - 1]
    print(json.dumps({"samples_per_sec": samples / seconds}))


if __name__ == "__main__":
    main()
