"""The two recipes' optimisers, over flat vectors. A step is skipped by arithmetic, since a branch would wait."""

from functools import reduce
from typing import Protocol

import torch
from torch import Tensor

from components.training.layout import Layout

_SECOND_MOMENT_DECAY = 0.99
_NEWTON_SCHULZ_STEPS = 3


class Optimizer(Protocol):
    moments: dict[str, Tensor]

    def step(self, weights: Tensor, gradient: Tensor, rates: Tensor, update: Tensor, applies: Tensor) -> None:
        """In place, with `gradient` as scratch. `rates` holds the fields of `Rates`, and `update` counts from 1.

        `applies` is 1, or 0 with a zero gradient for a step that must change nothing.
        """


def _decaying(layout: Layout, device: torch.device) -> Tensor:
    return layout.mask(lambda _, shape: len(shape) > 1, device)


class NesterovSGD:
    def __init__(self, layout: Layout, device: torch.device) -> None:
        self.moments = {"momentum": torch.zeros(layout.size, device=device)}
        self.is_bias = layout.mask(lambda name, _: name.endswith("bias"), device)
        self.decays = _decaying(layout, device)

    def step(self, weights: Tensor, gradient: Tensor, rates: Tensor, update: Tensor, applies: Tensor) -> None:
        rate, bias_rate, momentum, weight_decay, _ = rates * applies
        gradient.addcmul_(weights, self.decays * weight_decay)
        velocity = self.moments["momentum"].mul_(momentum + (1 - applies)).add_(gradient)
        weights.addcmul_(gradient.addcmul_(velocity, momentum), -rate + self.is_bias * (rate - bias_rate))


def orthogonalised(matrices: Tensor) -> Tensor:
    """[count, rows, columns] with every singular value moved towards 1, by Newton-Schulz steps."""
    tall = matrices.shape[1] > matrices.shape[2]
    x = matrices.mT if tall else matrices
    x = x / (x.norm(dim=(1, 2), keepdim=True) + 1e-20)
    gram = x @ x.mT
    # This bounds the largest singular value more tightly than x's own norm, which saves a step or two.
    bound = gram.norm(dim=(1, 2), keepdim=True) + 1e-20
    gram, identity = gram / bound, torch.eye(gram.shape[1], device=x.device)
    # Each step multiplies x by a polynomial of its Gram matrix. Those are small, so they are multiplied first.
    factors = []
    for step in range(_NEWTON_SCHULZ_STEPS):
        factors.append(torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315) + 3.4445 * identity)
        if step + 1 < _NEWTON_SCHULZ_STEPS:
            gram = factors[-1] @ gram @ factors[-1]
    x = (reduce(torch.bmm, factors) * bound.rsqrt()) @ x
    return x.mT if tall else x


class Muon:
    """Orthogonalised momentum for the hidden kernels, and AdamW for the few other parameters."""

    def __init__(self, layout: Layout, device: torch.device) -> None:
        self.moments = {name: torch.zeros(layout.size, device=device) for name in ("momentum", "second_moment")}
        self.stacks = layout.stacks
        self.stack_sizes = [count * rows * columns for count, rows, columns in layout.stacks]
        self.hidden = sum(self.stack_sizes)
        self.other_decays = _decaying(layout, device)[self.hidden :].clone()

    def step(self, weights: Tensor, gradient: Tensor, rates: Tensor, update: Tensor, applies: Tensor) -> None:
        rate, momentum, weight_decay, hidden = rates[0] * applies, rates[2], rates[3], self.hidden
        first = self.moments["momentum"].lerp_(gradient, (1 - momentum) * applies)

        ahead = gradient[:hidden].lerp_(first[:hidden], momentum).split(self.stack_sizes)
        kernels = weights[:hidden].split(self.stack_sizes)
        for stack, direction, shape in zip(kernels, ahead, self.stacks, strict=True):
            stack.view(shape).mul_(1 - rate * weight_decay).addcmul_(orthogonalised(direction.view(shape)), -rate)

        second = self.moments["second_moment"][hidden:]
        second.lerp_(gradient[hidden:].square(), (1 - _SECOND_MOMENT_DECAY) * applies)
        spread = (second / (1 - _SECOND_MOMENT_DECAY**update)).sqrt() + 1e-8
        direction = 0.5 * first[hidden:] / (1 - momentum**update) / spread
        weights[hidden:].sub_(rate * (direction + weight_decay * self.other_decays * weights[hidden:]))
