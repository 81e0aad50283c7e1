"""The two recipes' optimisers, as pure functions of flat vectors: the caller may discard a result without a branch."""

from typing import Protocol

import torch
from torch import Tensor

from components.training.layout import Layout

_SECOND_MOMENT_DECAY = 0.99


class Optimizer(Protocol):
    moments: tuple[str, ...]

    def __call__(
        self, weights: Tensor, gradient: Tensor, moments: list[Tensor], rates: Tensor, update: Tensor
    ) -> tuple[Tensor, list[Tensor]]:
        """New weights and moments. `rates` holds the fields of `Rates`, and `update` counts from 1."""


class NesterovSGD:
    moments: tuple[str, ...] = ("momentum",)

    def __init__(self, layout: Layout, device: torch.device) -> None:
        self.is_bias = layout.mask(lambda name, _: name.endswith("bias"), device)
        self.decays = layout.mask(lambda _, shape: len(shape) > 1, device)

    def __call__(
        self, weights: Tensor, gradient: Tensor, moments: list[Tensor], rates: Tensor, update: Tensor
    ) -> tuple[Tensor, list[Tensor]]:
        rate, bias_rate, momentum, weight_decay, _ = rates
        gradient = gradient + weight_decay * weights * self.decays
        velocity = momentum * moments[0] + gradient
        return weights - torch.where(self.is_bias, bias_rate, rate) * (gradient + momentum * velocity), [velocity]


def orthogonalised(matrices: Tensor) -> Tensor:
    """[count, rows, columns] with every singular value moved towards 1, by Newton-Schulz steps."""
    tall = matrices.shape[1] > matrices.shape[2]
    x = matrices.mT if tall else matrices
    x = x / (x.norm(dim=(1, 2), keepdim=True) + 1e-20)
    for step in range(3):
        gram = x @ x.mT
        if step == 0:
            # This bounds the largest singular value more tightly than x's own norm, which saves a step or two.
            bound = gram.norm(dim=(1, 2), keepdim=True) + 1e-20
            x, gram = x * bound.rsqrt(), gram / bound
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x.mT if tall else x


class Muon:
    """Orthogonalised momentum for the hidden kernels, and AdamW for the few other parameters."""

    moments: tuple[str, ...] = ("momentum", "second_moment")

    def __init__(self, layout: Layout, device: torch.device) -> None:
        self.stacks = layout.stacks
        self.stack_sizes = [count * rows * columns for count, rows, columns in layout.stacks]
        self.decays = layout.mask(lambda _, shape: len(shape) > 1, device)

    def __call__(
        self, weights: Tensor, gradient: Tensor, moments: list[Tensor], rates: Tensor, update: Tensor
    ) -> tuple[Tensor, list[Tensor]]:
        rate, _, momentum, weight_decay, _ = rates
        hidden = sum(self.stack_sizes)
        first = gradient.lerp(moments[0], momentum)
        second = gradient.square().lerp(moments[1], _SECOND_MOMENT_DECAY)
        ahead = gradient[:hidden].lerp(first[:hidden], momentum).split(self.stack_sizes)
        directions = [
            orthogonalised(part.view(shape)).flatten() for part, shape in zip(ahead, self.stacks, strict=True)
        ]
        spread = (second[hidden:] / (1 - _SECOND_MOMENT_DECAY**update)).sqrt() + 1e-8
        directions.append(0.5 * first[hidden:] / (1 - momentum**update) / spread)
        return weights - rate * (torch.cat(directions) + weight_decay * weights * self.decays), [first, second]
