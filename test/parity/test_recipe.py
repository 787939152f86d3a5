"""Accumulation, clipping and the moving average together give what PyTorch's do."""

import pytest
import torch
import torch.nn.functional as F
from safetensors.torch import load_file, save_file
from torch import nn
from torch.optim.swa_utils import AveragedModel
from torch.testing import assert_close

from harness import read_metrics, read_summary, tbrun

MODEL = """
import nn, optim, data
const batch = 4
setting epochs = 2
train {
  input x, labels = tensor_set([floats([6, 6, 3]), integers(3)])
  let logits = x |> conv@conv(8) |> batch_norm@bn() |> relu()
    |> global_average_pool() |> dense@fc(3)
  minimize cross_entropy(logits, labels) with sgd(rate: 0.5, momentum: 0.9)
}
"""
BATCH, ACCUMULATE, CLIP_NORM, DECAY = 4, 3, 0.4, 0.75


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(3, 8, 3, padding=1, bias=False)
        self.bn = nn.BatchNorm2d(8)
        self.fc = nn.Linear(8, 3)

    def forward(self, x):
        return self.fc(self.bn(self.conv(x.permute(0, 3, 1, 2))).relu().mean((2, 3)))


def weights_of(network):
    return {name: x for name, x in network.state_dict().items() if x.is_floating_point()}


def accumulate(network, x, labels):
    """Returns the loss. Running statistics move once, by the mean of what each batch would do."""
    statistics = [network.bn.running_mean, network.bn.running_var]
    before = [statistic.clone() for statistic in statistics]
    after = [torch.zeros_like(statistic) for statistic in statistics]
    total = 0
    for inputs, targets in zip(x.split(BATCH), labels.split(BATCH), strict=True):
        loss = F.cross_entropy(network(inputs), targets, reduction="sum") / len(x)
        loss.backward()
        total += loss.item()
        for statistic, old, new in zip(statistics, before, after, strict=True):
            new.add_(statistic, alpha=len(inputs) / len(x))
            statistic.copy_(old)
    for statistic, new in zip(statistics, after, strict=True):
        statistic.copy_(new)
    return total


def test_six_updates_match(compile_model, tmp_path):
    torch.manual_seed(0)
    x, labels = torch.randn(31, 6, 6, 3), torch.randint(3, (31,))
    network = Network()
    data, init, out = (tmp_path / name for name in ("data.safetensors", "init.safetensors", "run"))
    save_file({"x": x, "labels": labels}, data)
    save_file(weights_of(network), init)
    tbrun(
        compile_model(MODEL, "--target", "cpu", "--ema", "--clip"),
        *["--data", data, "--eval-data", data, "--init", init, "--out", out],
        *["--accumulate", ACCUMULATE, "--clip-norm", CLIP_NORM, "--ema-decay", DECAY],
    )

    x, network = x.double(), network.double()
    optimizer = torch.optim.SGD(network.parameters(), lr=0.5, momentum=0.9)
    average = AveragedModel(
        network, avg_fn=lambda old, new, _: DECAY * old + (1 - DECAY) * new, use_buffers=True
    )
    average.update_parameters(network)
    updates = list(zip(x.split(BATCH * ACCUMULATE), labels.split(BATCH * ACCUMULATE), strict=True))
    norms = []
    for line, update in zip(read_metrics(out), 2 * updates, strict=True):
        optimizer.zero_grad()
        assert line["loss"] == pytest.approx(accumulate(network, *update), rel=1e-5)
        norms.append(nn.utils.clip_grad_norm_(network.parameters(), CLIP_NORM).item())
        assert line["gradient_norm"] == pytest.approx(norms[-1], rel=1e-5)
        optimizer.step()
        average.update_parameters(network)
    assert min(norms) < CLIP_NORM < max(norms)

    for file, metric, expected in [
        ("weights", "loss", network),
        ("weights_ema", "ema_loss", average.module),
    ]:
        found = load_file(out / f"{file}.safetensors")
        assert_close(found, weights_of(expected), rtol=1e-5, atol=1e-5, check_dtype=False)
        loss = F.cross_entropy(expected.eval()(x), labels).item()
        assert read_summary(out)["eval"][metric] == pytest.approx(loss, rel=1e-5)
