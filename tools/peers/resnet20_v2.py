"""The ResNet-20 v2 of tf_cnn_benchmarks, for CIFAR-10."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from peers.training import Recipe, decay_groups


class ShiftOnlyNorm(nn.BatchNorm2d):
    """Batch normalisation with a shift and no scale."""

    def __init__(self, channels: int, decay: float):
        super().__init__(channels, eps=1e-3, momentum=1 - decay)
        del self.weight
        self.register_buffer("weight", torch.ones(channels), persistent=False)


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, bn_decay: float):
        super().__init__()
        self.added = outputs - inputs
        self.bn1 = ShiftOnlyNorm(inputs, bn_decay)
        stride, padding = (2, 0) if self.added else (1, 1)
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, padding, bias=False)
        self.bn2 = nn.BatchNorm2d(outputs)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, padding=1, bias=False)
        self.relu = nn.ReLU(inplace=True)

    def forward(self, x: Tensor) -> Tensor:
        y = self.relu(self.bn1(x))
        if self.added:
            # TensorFlow's SAME pads only the bottom and the right at stride 2.
            y = pad(y, (0, 1, 0, 1))
            x = pad(x[:, :, ::2, ::2], (0, 0, 0, 0, self.added // 2, self.added // 2))
        branch: Tensor = self.conv2(self.relu(self.bn2(self.conv1(y))))
        return x + branch


class ResNet20(nn.Module):
    def __init__(self, bn_decay: float):
        super().__init__()

        def stage(inputs: int, outputs: int) -> nn.Module:
            return nn.Sequential(*(Block(n, outputs, bn_decay) for n in (inputs, outputs, outputs)))

        self.conv1 = nn.Conv2d(3, 16, 3, padding=1, bias=False)
        self.bn1 = nn.BatchNorm2d(16)
        self.layer1 = stage(16, 16)
        self.layer2 = stage(16, 32)
        self.layer3 = stage(32, 64)
        self.bn2 = ShiftOnlyNorm(64, bn_decay)
        # The original has one logit more than there are classes.
        self.fc = nn.Linear(64, 11)
        self.relu = nn.ReLU(inplace=True)

    def forward(self, x: Tensor) -> Tensor:
        x = self.relu(self.bn1(self.conv1(x)))
        x = self.layer3(self.layer2(self.layer1(x)))
        logits: Tensor = self.fc(self.relu(self.bn2(x)).mean((2, 3)))
        return logits


@dataclass(frozen=True)
class ResNet20Recipe(Recipe):
    image_size = 32
    classes = 10

    lr: float = 0.1
    momentum: float = 0.0
    weight_decay: float = 1e-4
    bn_decay: float = 0.999
    epochs: int = 328

    def network(self) -> nn.Module:
        return ResNet20(self.bn_decay)

    def optimizer(self, network: nn.Module) -> torch.optim.Optimizer:
        groups = decay_groups(
            network.named_parameters(),
            self.weight_decay,
            lambda name, parameter: parameter.ndim > 1 or name == "fc.bias",
        )
        nesterov = self.momentum > 0
        return torch.optim.SGD(groups, momentum=self.momentum, nesterov=nesterov, fused=True)

    def rate(self, epoch: int, batch: int) -> float:
        drops = sum(epoch / self.epochs >= boundary / 328 for boundary in (163, 245))
        return self.lr * 0.1**drops
