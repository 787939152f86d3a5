"""Small models, data for them, and the classifier's arithmetic in NumPy."""

import json
from pathlib import Path

import numpy as np
from PIL import Image
from safetensors.numpy import load_file, save_file

CLASSIFIER = Path(__file__).parent / "models" / "classifier.tb"
CONVNET = CLASSIFIER.with_name("convnet.tb")
DRAWS = CLASSIFIER.with_name("draws.tb")


def samples(count):
    """Inputs for the classifier. The label is the largest of the first three."""
    x = np.random.default_rng(count).standard_normal((count, 6), dtype=np.float32)
    return {"x": x, "labels": x[:, :3].argmax(1)}


def save(tensors, path):
    save_file(tensors, path)
    return path


def read_weights(run_directory):
    return load_file(run_directory / "weights.safetensors")


def weight_bytes(run_directory):
    return (run_directory / "weights.safetensors").read_bytes()


def read_predictions(run_directory):
    lines = (run_directory / "predictions.jsonl").read_text().splitlines()
    return [json.loads(line) for line in lines]


def logits(weights, x):
    hidden = np.maximum(x.astype(float) @ weights["hidden.weight"].T + weights["hidden.bias"], 0)
    return hidden @ weights["fc.weight"].T + weights["fc.bias"]


def mean_loss(weights, data):
    scores = logits(weights, data["x"])
    own = scores[np.arange(len(scores)), data["labels"]]
    return np.mean(np.log(np.exp(scores).sum(1)) - own)


def top1(weights, data):
    return np.mean(logits(weights, data["x"]).argmax(1) == data["labels"])


def write_images(root, **counts):
    """Writes a split of dark and light pictures for each keyword, with that many of each."""
    random = np.random.default_rng(0)
    for split, count in counts.items():
        for name, low in [("dark", 0), ("light", 128)]:
            (root / split / name).mkdir(parents=True)
            for i in range(count):
                pixels = random.integers(low, low + 128, (32, 32, 3), dtype=np.uint8)
                Image.fromarray(pixels).save(root / split / name / f"{i:02}.png")
    return root
