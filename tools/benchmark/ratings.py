"""Measures how long tbrun takes to load a generated file of ratings, of ml-20m's size."""

import argparse
import itertools
import random
import sys
import tempfile
from pathlib import Path

from benchmark import BIN, MODELS, Error
from benchmark.process import execute

RATINGS, USERS, ITEMS = 20_000_263, 138_493, 26_744
LEAST_RATINGS = 20
LARGEST_ID = 131_262


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--share", type=float, default=1, help="of ml-20m's users and ratings (1)")
    parser.add_argument("--file", type=Path, help="to keep the ratings in, or to take them from")
    return parser.parse_args()


def write_ratings(path: Path, ratings: int, users: int) -> None:
    """As in MovieLens, lines go by user and movie, and a few users have rated thousands."""
    dice = random.Random(0)
    movies = sorted(dice.sample(range(1, LARGEST_ID + 1), ITEMS))
    weights = list(
        itertools.accumulate(min(dice.lognormvariate(0, 1.2), 100) for _ in range(users))
    )
    spare = ratings - LEAST_RATINGS * users
    ends = [0, *(round(spare * weight / weights[-1]) for weight in weights)]
    with path.open("w") as file:
        file.write("userId,movieId,rating,timestamp\n")
        for user, (begin, end) in enumerate(itertools.pairwise(ends), 1):
            rated = sorted(dice.sample(movies, LEAST_RATINGS + end - begin))
            file.writelines(
                f"{user},{movie},3.5,{10**9 + dice.getrandbits(28)}\n" for movie in rated
            )


def main() -> None:
    options = parse_options()
    try:
        with tempfile.TemporaryDirectory() as folder:
            path = options.file or Path(folder) / "ratings.csv"
            if not path.exists():
                write_ratings(path, round(options.share * RATINGS), round(options.share * USERS))
            artifact = Path(folder) / "ncf.bin"
            flags = ["--target", "cpu", "-D", "batch=1024", "-o", artifact]
            execute(BIN / "tbc", "compile", MODELS / "ncf.tb", *flags)
            finished = execute(BIN / "tbrun", artifact, "--data", path, "--steps", 0)
            print(*(line for _, line in finished.lines if " data: " in line), sep="", end="")
            seconds = finished.seconds_until("eval data: ")
            print(f"loaded both splits of {path.stat().st_size / 1e6:.0f} MB in {seconds:.1f} s")
    except (Error, OSError) as error:
        sys.exit(f"bench-ratings: error: {error}")
