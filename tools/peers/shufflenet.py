"""ShuffleNet V2 1.0x, as Caffe2 builds it and as torchvision does, with Caffe2's recipe."""

import torch
import torchvision
from torch import Tensor, nn
from torchvision.models.shufflenetv2 import channel_shuffle

from peers.resnet50 import Caffe2Recipe


def pointwise(inputs: int, outputs: int) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, 1), nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]


def depthwise(channels: int, stride: int) -> list[nn.Module]:
    return [nn.Conv2d(channels, channels, 3, stride, 1, groups=channels), nn.BatchNorm2d(channels)]


class Unit(nn.Module):
    """With a stride, both branches read all of the input. Without, half of it passes through."""

    def __init__(self, inputs: int, half: int, stride: int):
        super().__init__()
        self.stride = stride
        if stride > 1:
            self.branch1 = nn.Sequential(*depthwise(inputs, stride), *pointwise(inputs, half))
        self.branch2 = nn.Sequential(
            *pointwise(inputs, half), *depthwise(half, stride), *pointwise(half, half)
        )

    def forward(self, x: Tensor) -> Tensor:
        side, x = (self.branch1(x), x) if self.stride > 1 else x.chunk(2, 1)
        shuffled: Tensor = channel_shuffle(torch.cat([self.branch2(x), side], 1), 2)
        return shuffled


class Caffe2ShuffleNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()

        def stage(inputs: int, half: int, units: int) -> nn.Module:
            rest = (Unit(half, half, 1) for _ in range(units - 1))
            return nn.Sequential(Unit(inputs, half, 2), *rest)

        self.conv1 = nn.Sequential(nn.Conv2d(3, 24, 3, 2), nn.MaxPool2d(3, 2))
        self.stage2 = stage(24, 58, 4)
        self.stage3 = stage(116, 116, 8)
        self.stage4 = stage(232, 232, 4)
        self.conv5 = nn.Sequential(nn.Conv2d(464, 1024, 1))
        self.fc = nn.Linear(1024, 1000)

    def forward(self, x: Tensor) -> Tensor:
        x = self.stage4(self.stage3(self.stage2(self.conv1(x))))
        logits: Tensor = self.fc(self.conv5(x).mean((2, 3)))
        return logits


class ShuffleNetRecipe(Caffe2Recipe):
    def network(self) -> nn.Module:
        return Caffe2ShuffleNet()


class TorchvisionShuffleNetRecipe(Caffe2Recipe):
    def network(self) -> nn.Module:
        network: nn.Module = torchvision.models.shufflenet_v2_x1_0()
        return network
