"""Draws weights and a batch from which rounding errors can be compared.

A ReLU whose input lies within rounding of zero is on in one program and off in another. One such
tie moves the gradients a thousand times as far as all rounding together, so from arbitrary weights
a comparison of errors is a lottery, and a real mistake can hide in it. These have no such ties.
"""

import copy

import torch
from torch import nn

# How far a batch norm's shift may move, to take zero into a gap between the activations.
SHIFT_RANGE = 0.05
# The least lead of a max pool's winner: several times the rounding error of a first layer.
POOL_MARGIN = 2e-6


class PoolTie(Exception):
    pass


def draw(recipe, batch, seed):
    """Returns an f32 network, and a batch on which it has no ties."""
    torch.manual_seed(seed)
    network = recipe.network()
    _vary_batch_norms(network)
    while True:
        images, labels = recipe.random_batch(batch)
        try:
            _move_off_ties(network, images)
        except PoolTie:
            continue
        return network, images, labels


@torch.no_grad()
def _vary_batch_norms(network):
    """Replaces the ones and zeros, which would hide a scale or a shift that is misplaced."""
    for name, norm in network.named_modules():
        if isinstance(norm, nn.BatchNorm2d):
            norm.bias.normal_(0, 0.2)
            norm.running_mean.normal_(0, 0.2)
            norm.running_var.uniform_(0.5, 1.5)
            if norm.weight.requires_grad:
                # Weak residual branches, as after training. With strong ones a deep network is
                # chaotic: three updates in f32 have little in common with those in f64.
                norm.weight.uniform_(0.5, 1.5).mul_(0.1 if name.endswith("bn3") else 1)


@torch.no_grad()
def _move_off_ties(network, images):
    """Runs a copy in f64, and before each ReLU adjusts the shift of the batch norm last run."""
    exact = copy.deepcopy(network).double()
    originals = dict(zip(exact.modules(), network.modules(), strict=True))
    norms = []

    def before(module, inputs):
        (x,) = inputs
        if isinstance(module, nn.BatchNorm2d):
            norms.append(originals[module])
        elif isinstance(module, nn.ReLU):
            gap = _widest_gap_near_zero(x.transpose(0, 1).flatten(1))
            norms[-1].bias -= gap.float()
            return x - gap[:, None, None]
        elif isinstance(module, nn.MaxPool2d) and _least_lead(x, module) < POOL_MARGIN:
            raise PoolTie
        return None

    for module in exact.modules():
        module.register_forward_pre_hook(before)
    exact(images.double())


def _widest_gap_near_zero(rows):
    """For each row, the middle of the longest stretch near zero that holds none of its values."""
    ends = rows.new_tensor([-SHIFT_RANGE, SHIFT_RANGE]).expand(len(rows), 2)
    values = torch.cat([rows.clamp(-SHIFT_RANGE, SHIFT_RANGE), ends], 1).sort().values
    widest = values.diff().argmax(1, keepdim=True)
    return (values.gather(1, widest) + values.gather(1, widest + 1)).squeeze(1) / 2


def _least_lead(x, pool):
    planes = x.flatten(0, 1)[:, None]
    windows = nn.functional.unfold(planes, pool.kernel_size, 1, pool.padding, pool.stride)
    first, second = windows.topk(2, dim=1).values.unbind(1)
    # Where the ReLU has made all of a window zero, no gradient passes.
    return (first - second)[first > 0].min()
