"""Neural collaborative filtering (NeuMF), for MovieLens."""

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from peers.training import Recipe

FACTORS = 64
LAYERS = 256, 256, 128, 64


class NeuMF(nn.Module):
    def __init__(self, users: int, items: int):
        super().__init__()
        self.user_embedding = nn.Embedding(users, FACTORS + LAYERS[0] // 2)
        self.item_embedding = nn.Embedding(items, FACTORS + LAYERS[0] // 2)
        self.mlp = nn.ModuleList(nn.Linear(*sizes) for sizes in itertools.pairwise(LAYERS))
        self.final = nn.Linear(FACTORS + LAYERS[-1], 1)
        for name, parameter in self.named_parameters():
            if name.endswith("bias"):
                nn.init.zeros_(parameter)
            elif name.startswith("mlp"):
                nn.init.xavier_uniform_(parameter)
            elif name.startswith("final"):
                nn.init.kaiming_uniform_(parameter, nonlinearity="linear")
            else:
                nn.init.normal_(parameter, std=0.01)

    def forward(self, pairs: Tensor) -> Tensor:
        """The last axis of `pairs` is a user and an item."""
        widths = [FACTORS, LAYERS[0] // 2]
        user_factors, user_rest = self.user_embedding(pairs[..., 0]).split(widths, -1)
        item_factors, item_rest = self.item_embedding(pairs[..., 1]).split(widths, -1)
        hidden = torch.cat([user_rest, item_rest], -1)
        for layer in self.mlp:
            hidden = layer(hidden).relu_()
        logits: Tensor = self.final(torch.cat([user_factors * item_factors, hidden], -1))
        return logits.squeeze(-1)


class TensorFlowAdam(torch.optim.Adam):
    """It adds epsilon before it corrects the bias, which is PyTorch's with a larger epsilon."""

    def __init__(self, parameters: Iterable[Tensor], betas: tuple[float, float], eps: float):
        super().__init__(parameters, betas=betas, eps=eps, fused=True)
        self.updates = 0

    def step(self, closure: Any = None) -> Any:
        self.updates += 1
        for group in self.param_groups:
            group["eps"] = self.defaults["eps"] / math.sqrt(1 - group["betas"][1] ** self.updates)
        return super().step(closure)


@dataclass(frozen=True)
class NcfRecipe(Recipe):
    users: ClassVar[int] = 138_493
    items: ClassVar[int] = 26_744

    lr: float = 0.0045
    beta1: float = 0.25
    beta2: float = 0.5
    eps: float = 1e-8
    epochs: int = 10

    def network(self) -> nn.Module:
        return NeuMF(self.users, self.items)

    def optimizer(self, network: nn.Module) -> torch.optim.Optimizer:
        return TensorFlowAdam(network.parameters(), (self.beta1, self.beta2), self.eps)

    def rate(self, epoch: int, batch: int) -> float:
        return self.lr

    def loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        return binary_cross_entropy_with_logits(logits, labels.to(logits.dtype))

    def random_batch(self, size: int) -> tuple[Tensor, Tensor]:
        pairs = torch.stack([torch.randint(rows, (size,)) for rows in (self.users, self.items)], -1)
        return pairs, (torch.rand(size) < 0.2).int()
