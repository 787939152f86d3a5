"""HarDNet-68, with MindSpore's recipe for CIFAR-10 and with its authors' for ImageNet."""

import math
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor, nn

from peers.training import Recipe, decay_groups

# Each block's layers and growth rate, the width after it, and whether a pool follows.
BLOCKS = [
    (8, 14, 128, True),
    (16, 16, 256, False),
    (16, 20, 320, True),
    (16, 40, 640, True),
    (4, 160, 1024, False),
]


class Layer(nn.Sequential):
    def __init__(self, inputs: int, outputs: int, size: int = 3, stride: int = 1):
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
        self.norm = nn.BatchNorm2d(outputs)
        self.relu = nn.ReLU6(inplace=True)


class HarmonicBlock(nn.Module):
    """Layer n reads layer n - k for each power of two k that divides n. Layer 0 is the input."""

    def __init__(self, inputs: int, count: int, growth: int):
        super().__init__()
        self.links = [
            [n - 2**power for power in range(n.bit_length()) if n % 2**power == 0]
            for n in range(1, count + 1)
        ]
        self.kept = [*range(1, count, 2), count]
        widths = [inputs] + [2 * round(growth * 1.7 ** (len(link) - 1) / 2) for link in self.links]
        self.layers = nn.ModuleList(
            Layer(sum(widths[n] for n in link), width)
            for link, width in zip(self.links, widths[1:], strict=True)
        )
        self.width = sum(widths[n] for n in self.kept)

    def forward(self, x: Tensor) -> Tensor:
        outputs = [x]
        for layer, link in zip(self.layers, self.links, strict=True):
            parts = [outputs[n] for n in link]
            outputs.append(layer(torch.cat(parts, 1) if len(parts) > 1 else parts[0]))
        return torch.cat([outputs[n] for n in self.kept], 1)


class HarDNet68(nn.Module):
    def __init__(self, classes: int, pool_padding: int, drop_rate: float):
        super().__init__()
        self.base = nn.Sequential(
            Layer(3, 32, stride=2), Layer(32, 64), nn.MaxPool2d(3, 2, pool_padding)
        )
        inputs = 64
        for count, growth, outputs, pooled in BLOCKS:
            block = HarmonicBlock(inputs, count, growth)
            self.base.extend([block, Layer(block.width, outputs, size=1)])
            if pooled:
                self.base.append(nn.MaxPool2d(2))
            inputs = outputs
        head = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Dropout(drop_rate)
        self.base.append(nn.Sequential(*head, nn.Linear(inputs, classes)))

    def forward(self, x: Tensor) -> Tensor:
        logits: Tensor = self.base(x)
        return logits


@dataclass(frozen=True)
class HarDNet68Recipe(Recipe):
    image_size = 224
    pool_padding: ClassVar[int]
    nesterov: ClassVar[bool]

    weight_decay: float = 6e-5
    drop_rate: float = 0.1

    def network(self) -> nn.Module:
        return HarDNet68(self.classes, self.pool_padding, self.drop_rate)

    def optimizer(self, network: nn.Module) -> torch.optim.Optimizer:
        groups = decay_groups(
            network.named_parameters(), self.weight_decay, lambda _, parameter: parameter.ndim > 1
        )
        return torch.optim.SGD(groups, momentum=0.9, nesterov=self.nesterov, fused=True)


@dataclass(frozen=True)
class HarDNetCifar10Recipe(HarDNet68Recipe):
    """MindSpore sets the rate at every step. This is its schedule at one step an epoch."""

    classes = 10
    pool_padding = 0
    nesterov = False

    lr: float = 0.1
    epochs: int = 50
    warmup_epochs: int = 5

    def rate(self, epoch: int, batch: int) -> float:
        if epoch < self.warmup_epochs:
            return self.lr * (1 + (epoch + 1) / self.warmup_epochs) / 2
        span = self.epochs - self.warmup_epochs
        wave = (1 + math.cos(0.94 * math.pi * epoch / span)) / 2
        return self.lr * ((self.epochs - epoch) / span * wave + 1e-5)


@dataclass(frozen=True)
class HarDNetImageNetRecipe(HarDNet68Recipe):
    classes = 1000
    pool_padding = 1
    nesterov = True

    lr: float = 0.05
    epochs: int = 150

    def rate(self, epoch: int, batch: int) -> float:
        return self.lr * (1 + math.cos(math.pi * epoch / self.epochs)) / 2
