"""--init and --init-exclude."""

import numpy as np
import pytest

from e2e import tiny
from harness import assert_fails, tbrun


@pytest.fixture
def start_from(classifier, tmp_path):
    """Loads the tensors and saves the model at once, in `tmp_path / "run"`."""

    def start(tensors, *options, **keywords):
        path = tiny.save(tensors, tmp_path / "start.safetensors")
        arguments = ["--init", path, "--steps", 0, "--out", tmp_path / "run", *options]
        return tbrun(classifier, *arguments, **keywords)

    return start


@pytest.fixture
def weights(trained):
    return tiny.read_weights(trained)


def test_unused_tensors_are_reported_and_other_types_converted(start_from, weights, tmp_path):
    halves = {name: weight.astype(np.float16) for name, weight in weights.items()}
    result = start_from(halves | {"bn.num_batches_tracked": np.array(5)})
    assert "4 loaded" in result.stdout
    assert "1 unused (bn.num_batches_tracked)" in result.stdout
    np.testing.assert_equal(tiny.read_weights(tmp_path / "run"), halves)


def test_every_rank_gets_the_weights(classifier, trained):
    init = trained / "weights.safetensors"
    result = tbrun(classifier, "--init", init, "--steps", 1, "--check-replicas", ranks=3)
    assert result.stdout.count("4 loaded") == 1


@pytest.mark.parametrize("ranks", [None, 2])
def test_no_match_shows_names_from_both_sides(start_from, weights, tmp_path, ranks):
    renamed = {f"module.{name}": weight for name, weight in weights.items()}
    result = start_from(renamed, ranks=ranks, check=False)
    assert_fails(result, "the file has module.fc.bias", "the model has hidden.weight")
    assert not (tmp_path / "run").exists()


def test_no_match_fails_even_if_all_is_excluded(start_from, weights):
    result = start_from({"other": weights["fc.bias"]}, "--init-exclude", "*", check=False)
    assert_fails(result, "no name matches")


def test_missing_and_misshapen_tensors_are_named(start_from, weights):
    del weights["fc.bias"]
    weights["fc.weight"] = np.zeros((20, 3), np.float32)
    assert_fails(
        start_from(weights, check=False),
        "1 missing (fc.bias)",
        "fc.weight is [20, 3] in the file and [3, 20] in the model",
        "--init-exclude",
    )


@pytest.mark.parametrize("patterns", ["fc", "fc.*", "fc.weight,fc.bias"])
def test_a_new_head_keeps_its_fresh_values(classifier, start_from, weights, tmp_path, patterns):
    tbrun(classifier, "--steps", 0, "--out", tmp_path / "fresh")
    body = {name: weight for name, weight in weights.items() if name.startswith("hidden.")}
    old_head = {"fc.weight": np.ones((10, 20), np.float32)}
    assert "2 loaded, 2 excluded" in start_from(body | old_head, "--init-exclude", patterns).stdout
    expected = tiny.read_weights(tmp_path / "fresh") | body
    np.testing.assert_equal(tiny.read_weights(tmp_path / "run"), expected)


def test_a_pattern_must_match(start_from, weights):
    assert_fails(start_from(weights, "--init-exclude", "f", check=False), "f matches none")


def test_a_truncated_file_is_refused(classifier, trained, tmp_path):
    path = tmp_path / "cut.safetensors"
    path.write_bytes(tiny.weight_bytes(trained)[:-1])
    assert_fails(tbrun(classifier, "--init", path, check=False), path)


def test_optimizer_state_starts_from_the_loaded_weights(build, tmp_path):
    artifact = build("""
        import data
        const batch = 2
        fn back_to_start(w, g) {
          state start = w
          start
        }
        train {
          input x = tensor_set([floats()])
          param w = 1.0
          minimize w * x with back_to_start
        }""")
    init = tiny.save({"w": np.array(7, np.float32)}, tmp_path / "start.safetensors")
    tbrun(artifact, "--init", init, "--steps", 1, "--out", tmp_path / "run")
    assert tiny.read_weights(tmp_path / "run")["w"] == 7
