"""The medium LSTM language model of Zaremba, Sutskever and Vinyals, for the Penn Treebank."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from peers.training import Recipe

LAYERS = 2


class LanguageModel(nn.Module):
    """Each batch goes on from the state that the last one left."""

    def __init__(self, vocabulary: int, width: int, keep_prob: float):
        super().__init__()
        self.embedding = nn.Embedding(vocabulary, width)
        self.lstm = nn.ModuleList(nn.LSTM(width, width, batch_first=True) for _ in range(LAYERS))
        self.decoder = nn.Linear(width, vocabulary)
        self.dropout = nn.Dropout(1 - keep_prob)
        self.states: list[tuple[Tensor, Tensor] | None] = [None] * LAYERS
        for name, parameter in self.named_parameters():
            if name.endswith(("bias_ih_l0", "bias_hh_l0")):
                # The original has one bias a layer.
                nn.init.zeros_(parameter).requires_grad_("_ih_" in name)
            else:
                nn.init.uniform_(parameter, -0.05, 0.05)

    def forward(self, words: Tensor) -> Tensor:
        x = self.dropout(self.embedding(words))
        for number, layer in enumerate(self.lstm):
            x, (h, c) = layer(x, self.states[number])
            self.states[number] = h.detach(), c.detach()
            x = self.dropout(x)
        logits: Tensor = self.decoder(x)
        return logits


class ClippedSgd(torch.optim.SGD):
    """Clips by lowering the rate, which saves a pass and leaves the gradients as they are."""

    def __init__(self, parameters: Iterable[Tensor], max_norm: float):
        super().__init__([parameter for parameter in parameters if parameter.requires_grad])
        self.max_norm = max_norm

    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        norm = nn.utils.get_total_norm([parameter.grad for parameter in group["params"]])
        group["lr"] *= self.max_norm / max(norm.item(), self.max_norm)
        return super().step(closure)


@dataclass(frozen=True)
class PtbLstmRecipe(Recipe):
    vocabulary: ClassVar[int] = 10_000
    hidden_size: ClassVar[int] = 650
    seq_len: ClassVar[int] = 35

    lr: float = 1.0
    decay_after: int = 7
    lr_decay: float = 0.8
    keep_prob: float = 0.5
    max_norm: float = 5.0
    epochs: int = 40

    def network(self) -> nn.Module:
        return LanguageModel(self.vocabulary, self.hidden_size, self.keep_prob)

    def optimizer(self, network: nn.Module) -> torch.optim.Optimizer:
        return ClippedSgd(network.parameters(), self.max_norm)

    def rate(self, epoch: int, batch: int) -> float:
        return self.lr * self.lr_decay ** max(epoch + 1 - self.decay_after, 0)

    def loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        return cross_entropy(logits.flatten(0, 1), labels.flatten(), reduction="sum") / len(labels)

    def random_batch(self, size: int) -> tuple[Tensor, Tensor]:
        words = torch.randint(self.vocabulary, (size, self.seq_len + 1))
        return words[:, :-1], words[:, 1:]
