"""Artifacts and checkpoints that earlier releases wrote still open, and mean the same."""

import shutil

import numpy as np
import pytest

from e2e import tiny
from e2e.jobs import read_metadata
from harness import ROOT, inspect, read_summary, tbrun

FOLDERS = sorted((ROOT / "test" / "fixtures").glob("version*"))


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_an_old_run_goes_on_to_the_same_end(folder, tmp_path):
    assert inspect(folder / "model.bin")["parameters"] == 21
    shutil.copytree(folder / "checkpoints", tmp_path / "checkpoints")
    result = tbrun(folder / "model.bin", "--data", folder / "data.safetensors", "--out", tmp_path)
    assert "after 3 steps and 12 samples" in result.stdout
    assert read_summary(tmp_path)["steps"] == 6
    weights = tiny.read_weights(tmp_path)
    for name, expected in tiny.read_weights(folder).items():
        np.testing.assert_allclose(weights[name], expected, rtol=1e-5)


def test_the_present_versions_have_fixtures(classifier, trained):
    def versions(artifact, run_directory):
        checkpoint = next((run_directory / "checkpoints").iterdir())
        return artifact.read_bytes()[8:16], read_metadata(checkpoint)["tb.checkpoint"]

    kept = [versions(folder / "model.bin", folder) for folder in FOLDERS]
    assert versions(classifier, trained) in kept
