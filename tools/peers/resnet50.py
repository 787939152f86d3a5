"""torchvision's ResNet-50, with NVIDIA's recipe and with Caffe2's."""

import math
from dataclasses import dataclass

import torch
import torchvision
from torch import Tensor, nn

from peers.training import Recipe, decay_groups


class ResNet50Recipe(Recipe):
    image_size = 224
    classes = 1000

    def network(self) -> nn.Module:
        network: nn.Module = torchvision.models.resnet50()
        return network


@dataclass(frozen=True)
class NvidiaRecipe(ResNet50Recipe):
    lr: float = 0.256
    weight_decay: float = 1 / 32768
    epochs: int = 90
    warmup_epochs: int = 8

    def loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        return nn.functional.cross_entropy(logits, labels, label_smoothing=0.1)

    def optimizer(self, network: nn.Module) -> torch.optim.Optimizer:
        groups = decay_groups(
            network.named_parameters(),
            self.weight_decay,
            lambda name, parameter: parameter.ndim > 1 or name == "fc.bias",
        )
        return torch.optim.SGD(groups, momentum=0.875, fused=True)

    def rate(self, epoch: int, batch: int) -> float:
        peak = self.lr * batch / 256
        if epoch < self.warmup_epochs:
            return peak * (epoch + 1) / self.warmup_epochs
        progress = (epoch - self.warmup_epochs) / (self.epochs - self.warmup_epochs)
        return peak * (1 + math.cos(math.pi * progress)) / 2


@dataclass(frozen=True)
class Caffe2Recipe(ResNet50Recipe):
    """PyTorch's Nesterov update equals Caffe2's only at a constant rate: the first 30 epochs."""

    lr: float = 0.1
    weight_decay: float = 1e-4

    def optimizer(self, network: nn.Module) -> torch.optim.Optimizer:
        groups = decay_groups(
            network.named_parameters(), self.weight_decay, lambda name, _: name.endswith(".weight")
        )
        return torch.optim.SGD(groups, momentum=0.9, nesterov=True, fused=True)

    def rate(self, epoch: int, batch: int) -> float:
        return self.lr * 0.1 ** (epoch // 30)
