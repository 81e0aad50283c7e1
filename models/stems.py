"""Head stems that serve boxes and classes together: GOI-YOLO's, and those that its paper compares it with."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from models.layers import conv_block


def _grouped(channels: int) -> nn.Module:
    return nn.Sequential(*(conv_block(channels, channels, 3, groups=channels // 16) for _ in range(2)))


def _plain(channels: int) -> nn.Module:
    return nn.Sequential(conv_block(channels, channels), conv_block(channels, channels, 3))


class MultiScale(nn.Module):
    """Each quarter of the channels gets its own kernel size, or passes through where that is None."""

    def __init__(self, channels: int, kernels: tuple[int | None, ...]) -> None:
        super().__init__()
        self.quarter = quarter = channels // 4
        self.branches = nn.ModuleList(conv_block(quarter, quarter, k) if k else nn.Identity() for k in kernels)
        self.mix = nn.Sequential(conv_block(channels, channels), conv_block(channels, channels))

    def forward(self, x: Tensor) -> Tensor:
        quarters = zip(self.branches, x.split(self.quarter, 1), strict=True)
        return self.mix(torch.cat([branch(quarter) for branch, quarter in quarters], 1))


class ScConv(nn.Module):
    """Spatial and channel reconstruction."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.channels, half, quarter = channels, channels // 2, channels // 4
        self.norm = nn.GroupNorm(16, channels)
        self.reduce_rich = nn.Conv2d(half, quarter, 1, bias=False)
        self.reduce_cheap = nn.Conv2d(half, quarter, 1, bias=False)
        self.rich_grouped = nn.Conv2d(quarter, channels, 3, padding=1, groups=2)
        self.rich_point = nn.Conv2d(quarter, channels, 1, bias=False)
        self.cheap_point = nn.Conv2d(quarter, channels - quarter, 1, bias=False)
        self.mix = conv_block(channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        importance = (self.norm.weight / self.norm.weight.sum()).view(-1, 1, 1)
        kept = x * (self.norm(x) * importance >= 0)
        half = self.channels // 2
        (kept1, kept2), (rest1, rest2) = kept.split(half, 1), (x - kept).split(half, 1)
        rich, cheap = self.reduce_rich(kept1 + rest2), self.reduce_cheap(kept2 + rest1)
        both = torch.cat([self.rich_grouped(rich) + self.rich_point(rich), self.cheap_point(cheap), cheap], 1)
        first, second = (both * both.mean((2, 3), keepdim=True).softmax(1)).split(self.channels, 1)
        return self.mix(first + second)


STEMS: dict[str, Callable[[int], nn.Module]] = {
    "group": _grouped,
    "conv": _plain,
    "emsconv": partial(MultiScale, kernels=(None, None, 3, 5)),
    "emsconvp": partial(MultiScale, kernels=(1, 3, 5, 7)),
    "scconv": ScConv,
}
