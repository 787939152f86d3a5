"""Prints the operations a second of a GPU in a large matrix product, for tools/bench."""

import argparse
import time

import torch

DTYPES = {"f32": torch.float32, "bf16": torch.bfloat16, "f16": torch.float16}
SIDE = 8192
# The best trial counts, so the first is the warm-up.
TRIALS = 4
PRODUCTS = 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("precision", choices=DTYPES)
    parser.add_argument("--tf32", action="store_true")
    options = parser.parse_args()

    torch.set_float32_matmul_precision("high" if options.tf32 else "highest")
    # Random, because a GPU clocks higher on zeros.
    a, b, product = torch.randn(3, SIDE, SIDE, dtype=DTYPES[options.precision], device="cuda")

    def trial() -> float:
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(PRODUCTS):
            torch.matmul(a, b, out=product)
        torch.cuda.synchronize()
        return time.perf_counter() - start

    print(2 * SIDE**3 * PRODUCTS / min(trial() for _ in range(TRIALS)))


if __name__ == "__main__":
    main()
