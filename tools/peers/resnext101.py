"""ResNeXt-101 32x4d, built by torchvision, with NVIDIA's recipe."""

from dataclasses import dataclass

from torch import nn
from torchvision.models.resnet import Bottleneck, ResNet

from peers.resnet50 import NvidiaRecipe


@dataclass(frozen=True)
class ResNeXt101Recipe(NvidiaRecipe):
    weight_decay: float = 1 / 16384

    def network(self) -> nn.Module:
        network: nn.Module = ResNet(Bottleneck, [3, 4, 23, 3], groups=32, width_per_group=4)
        return network
