"""NVIDIA's TinyUNet, for the DAGM 2007 textures."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, interpolate, pad

from peers.training import Recipe


class Block(nn.Module):
    """Two convolutions and, with `up`, a third on the image at twice its size."""

    def __init__(self, inputs: int, width: int, outputs: int, up: int | None = None):
        super().__init__()
        self.conv1 = nn.Conv2d(inputs, width, 3, padding=1)
        self.conv2 = nn.Conv2d(width, outputs, 3, padding=1)
        self.up = nn.Conv2d(outputs, up, 2) if up else None
        self.relu = nn.ReLU(inplace=True)

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.relu(self.conv2(self.relu(self.conv1(x))))
        if self.up:
            y = self.relu(self.up(pad(interpolate(y, scale_factor=2), (0, 1, 0, 1))))
        return y


class Output(Block):
    def __init__(self) -> None:
        super().__init__(48, 32, 32)
        self.logits = nn.Conv2d(32, 1, 1)

    def forward(self, x: Tensor) -> Tensor:
        logits: Tensor = self.logits(super().forward(x))
        return logits


class TinyUNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.input = Block(1, 32, 32)
        self.down1 = Block(32, 32, 32)
        self.down2 = Block(32, 64, 64)
        self.down3 = Block(64, 128, 128)
        self.bottleneck = Block(128, 256, 256, up=128)
        self.up1 = Block(256, 128, 64, up=64)
        self.up2 = Block(128, 64, 32, up=32)
        self.up3 = Block(64, 32, 16, up=16)
        self.output = Output()
        self.pool = nn.MaxPool2d(2)
        for name, parameter in self.named_parameters():
            (nn.init.zeros_ if name.endswith("bias") else nn.init.kaiming_uniform_)(parameter)

    def forward(self, x: Tensor) -> Tensor:
        skips = []
        for block in self.input, self.down1, self.down2, self.down3:
            skips.append(block(x))
            x = self.pool(skips[-1])
        y: Tensor = self.bottleneck(x)
        for block in self.up1, self.up2, self.up3, self.output:
            y = block(torch.cat([y, skips.pop()], 1))
        return y


class CenteredRMSProp(torch.optim.Optimizer):
    """TensorFlow's. PyTorch's own starts at 0, and has epsilon and the rate in other places."""

    def __init__(self, parameters: Iterable[Tensor], decay: float, momentum: float, l2: float):
        super().__init__(parameters, {"lr": 0.0})
        self.decay, self.momentum, self.l2 = decay, momentum, l2

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        for w in group["params"]:
            if not self.state[w]:
                zeros = torch.zeros_like(w)
                self.state[w] = {"mean": zeros, "square": zeros + 1, "velocity": zeros.clone()}
            mean, square, velocity = self.state[w].values()
            g = w.grad.add(w, alpha=self.l2)
            mean.lerp_(g, 1 - self.decay)
            square.lerp_(g * g, 1 - self.decay)
            deviation = square.addcmul(mean, mean, value=-1).add_(1e-10).sqrt_()
            w.sub_(velocity.mul_(self.momentum).addcdiv_(g, deviation, value=group["lr"]))


@dataclass(frozen=True)
class UNetRecipe(Recipe):
    image_size = 512

    lr: float = 1e-4
    lr_decay: float = 0.8
    decay_steps: int = 500
    rmsprop_decay: float = 0.9
    momentum: float = 0.8
    weight_decay: float = 1e-5
    dice_below: float = 0.3
    epochs: int = 1

    def network(self) -> nn.Module:
        return TinyUNet()

    def optimizer(self, network: nn.Module) -> torch.optim.Optimizer:
        return CenteredRMSProp(
            network.parameters(), self.rmsprop_decay, self.momentum, self.weight_decay
        )

    def rate(self, epoch: int, batch: int) -> float:
        """For epochs of one step."""
        return self.lr * self.lr_decay ** (epoch // self.decay_steps)

    def loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        logits = logits.to(labels.dtype)
        p = logits.sigmoid()
        dice = 1 - (2 * (p * labels).sum() + 1) / (p.sum() + labels.sum() + 1)
        entropy = binary_cross_entropy_with_logits(logits, labels)
        return torch.where(dice < self.dice_below, dice, entropy)

    def random_batch(self, size: int) -> tuple[Tensor, Tensor]:
        shape = size, 1, self.image_size, self.image_size
        return 2 * torch.rand(shape) - 1, (torch.rand(shape) < 0.1).float()
