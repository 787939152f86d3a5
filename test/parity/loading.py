"""Runs tb's loader alone."""

import json

from safetensors import safe_open

from harness import BIN, run

DUMP_DATA = BIN.parent / "test" / "bin" / "dump_data"


def image_spec(height, width, *stages, channels=3, purpose="predict", classes=1000):
    return {
        "purpose": purpose,
        "inputs": [
            {"name": "images", "type": "F32", "shape": [height, width, channels]},
            {"name": "labels", "type": "I32", "shape": [], "limit": classes},
        ],
        "stages": [["images", {"channels": channels}], *stages],
    }


def load_samples(path, spec, scratch):
    """One epoch of the data at `path`: each input, and the samples' `names`."""
    out = scratch / "dump.safetensors"
    run(DUMP_DATA, path, json.dumps(spec), out)
    with safe_open(out, "np") as file:
        names = file.keys()
        tensors = {name: file.get_tensor(name) for name in names}
        return tensors | {"names": json.loads(file.metadata()["names"])}
