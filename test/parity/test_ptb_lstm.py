"""The PTB LSTM trains as its PyTorch version does, with state carried between the updates."""

import dataclasses

import pytest
import torch

from harness import MODELS, host_targets, inspect
from parity.agreement import UPDATES, Start, assert_agrees, train_in_pytorch
from peers.ptb_lstm import PtbLstmRecipe

MODEL = MODELS / "ptb_lstm.tb"
BATCH = 3
SMALL = {"vocabulary": 203, "hidden_size": 50, "seq_len": 9}


class TextStart(Start):
    def tensors(self):
        return {
            "words": self.images.contiguous(),
            "targets": self.labels.contiguous(),
            "scored": torch.ones_like(self.labels, dtype=torch.bool),
            "starts": torch.arange(len(self.labels)) < self.batch,
        }


@pytest.mark.parametrize(
    ("constants", "max_norm"),
    [(SMALL, 0.3), (SMALL, 100.0), pytest.param({}, 5.0, marks=pytest.mark.slow)],
    ids=["clipped", "unclipped", "full"],
)
def test_training_agrees_with_pytorch(compile_model, constants, max_norm, cpu_target, tmp_path):
    # With no epoch at the first rate, the first update shows the decay.
    recipe = type("Sized", (PtbLstmRecipe,), constants)(
        keep_prob=1.0, max_norm=max_norm, decay_after=0
    )

    def reference(seed):
        torch.manual_seed(seed)
        start = TextStart(recipe.network(), *recipe.random_batch(UPDATES * BATCH), BATCH)
        # The recipe's first weights leave the gates in their linear range.
        with torch.no_grad():
            start.network.embedding.weight *= 40
            for layer in start.network.lstm:
                layer.bias_hh_l0.normal_()
        return start, *(train_in_pytorch(recipe, start, t) for t in (torch.float32, torch.float64))

    artifact = compile_model(MODEL, "--target", ",".join(host_targets()), batch=BATCH, **constants)
    assert_agrees(recipe, reference, artifact, cpu_target, tmp_path)


def test_the_defaults_are_the_recipes(compile_model):
    facts = inspect(compile_model(MODEL, "--target", "cpu"))
    trained = [weight for weight in PtbLstmRecipe().network().parameters() if weight.requires_grad]
    assert facts["parameters"] == sum(weight.numel() for weight in trained) == 19_775_200
    defaults = {name: entry["value"] for name, entry in facts["settings"].items()}
    assert defaults == pytest.approx(dataclasses.asdict(PtbLstmRecipe()))
