"""Faster gradients of 3×3 convolutions on a CPU, where oneDNN's backward kernels take half of a step.

The forward pass is PyTorch's own. The gradients are the same up to rounding.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

TILE = 4
_SPAN = TILE + 2
_LEAST_CHANNELS = 32  # with fewer, the transforms cost more than the products that they save
_CHUNK_VALUES = 1 << 18  # images are worked on a few at a time, so that the transforms stay in the cache


def _winograd_transforms() -> tuple[Tensor, Tensor, Tensor]:
    """For F(4×4, 3×3), each with 36 rows: of a 6×6 patch, of a 3×3 kernel and of a 4×4 tile."""
    points = torch.tensor([0, 1, -1, 0.5, -2], dtype=torch.float64)

    def evaluation(terms: int) -> Tensor:
        """A polynomial's values at the points, and at infinity."""
        return torch.cat([points[:, None] ** torch.arange(terms), torch.eye(terms, dtype=torch.float64)[-1:]])

    patch, kernel, tile = evaluation(_SPAN).inverse().T.contiguous(), evaluation(3), evaluation(TILE)
    return patch.kron(patch).float(), kernel.kron(kernel).float(), tile.kron(tile).float()


_PATCH, _KERNEL, _TILE = _winograd_transforms()


def _transformed(maps: Tensor, span: int, transform: Tensor) -> Tensor:
    """Windows of `span`, TILE apart: [images, rows, columns, channels] -> [36, windows, channels]."""
    windows = maps.unfold(1, span, TILE).unfold(2, span, TILE).permute(4, 5, 0, 1, 2, 3)
    return (transform @ windows.reshape(span * span, -1)).view(_SPAN**2, -1, maps.shape[3])


def _winograd_gradients(gradient: Tensor, x: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    """A quarter of the multiplications, and both gradients share the transform of the output's."""
    (outputs, inputs), (batch, _, rows, columns) = weight.shape[:2], x.shape
    down, across = -(-rows // TILE), -(-columns // TILE)
    below, right = down * TILE - rows, across * TILE - columns
    kernels = (_KERNEL @ weight.flip(2, 3).permute(2, 3, 0, 1).reshape(9, -1)).view(-1, outputs, inputs)
    kernel_gradient = torch.zeros_like(kernels)
    x_gradient = x.new_empty(batch, down * TILE, across * TILE, inputs)

    chunk = max(1, _CHUNK_VALUES // (rows * columns * max(inputs, outputs)))
    parts = gradient.permute(0, 2, 3, 1).split(chunk), x.permute(0, 2, 3, 1).split(chunk), x_gradient.split(chunk)
    for gradient_part, x_part, result in zip(*parts, strict=True):
        patches = _transformed(F.pad(gradient_part, (0, 0, 1, 1 + right, 1, 1 + below)), _SPAN, _PATCH)
        whole_tiles = F.pad(x_part, (0, 0, 0, right, 0, below)) if below or right else x_part
        kernel_gradient.baddbmm_(patches.mT, _transformed(whole_tiles, TILE, _TILE))
        tiles = (_TILE.T @ (patches @ kernels).flatten(1)).view(TILE, TILE, -1, down, across, inputs)
        result.view(-1, down, TILE, across, TILE, inputs).copy_(tiles.permute(2, 3, 0, 4, 1, 5))

    weight_gradient = (_KERNEL.T @ kernel_gradient.flatten(1)).view(3, 3, outputs, inputs).permute(2, 3, 0, 1)
    return x_gradient[:, :rows, :columns].permute(0, 3, 1, 2), weight_gradient.flip(2, 3)


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        return F.conv2d(x, weight, padding=1)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        return _winograd_gradients(gradient, *ctx.saved_tensors)


class _CpuConv2d(nn.Conv2d):
    def forward(self, x: Tensor) -> Tensor:
        # On small maps the kernels' transforms and the padding to whole tiles cost more than is saved.
        return super().forward(x) if x.shape[2] < 8 else _Convolution.apply(x, self.weight)


def use_cpu_gradients(network: nn.Module) -> None:
    """Switch the convolutions that gain from it. Their parameters and names stay as they are."""
    for conv in network.modules():
        if type(conv) is nn.Conv2d and conv.bias is None and conv.in_channels >= _LEAST_CHANNELS:
            plain = conv.stride == conv.dilation == conv.padding == (1, 1) and conv.padding_mode == "zeros"
            if plain and conv.kernel_size == (3, 3) and conv.groups == 1:
                conv.__class__ = _CpuConv2d
