"""The block that ends the backbone: SPPF, Dark-YOLO's CSPPF, and those that its paper compares them with."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from models.layers import Parallel, conv_block

_POOLS: dict[str, Callable[..., Tensor]] = {"M": F.max_pool2d, "A": F.avg_pool2d}


def _pyramid(x: Tensor, chains: tuple[str, ...]) -> Tensor:
    """`x` and every step of each chain of 5×5 pools (M is max, A is average), depth by depth."""
    maps, ends = [x], [x] * len(chains)
    for pools in zip(*chains, strict=True):
        ends = [_POOLS[pool](end, 5, 1, 2) for pool, end in zip(pools, ends, strict=True)]
        maps += ends
    return torch.cat(maps, 1)


class PyramidPooling(nn.Module):
    def __init__(self, channels: int, chains: tuple[str, ...]) -> None:
        super().__init__()
        self.chains = chains
        self.enter = conv_block(channels, channels // 2)
        self.leave = conv_block((1 + 3 * len(chains)) * channels // 2, channels)

    def forward(self, x: Tensor) -> Tensor:
        return self.leave(_pyramid(self.enter(x), self.chains))


class ASPP(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.whole = nn.Conv2d(channels, channels, 1)
        dilated = [nn.Conv2d(channels, channels, 3, padding=rate, dilation=rate) for rate in (6, 12, 18)]
        self.local = Parallel([nn.Conv2d(channels, channels, 1), *dilated])
        self.leave = nn.Conv2d(5 * channels, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        whole = self.whole(x.mean((2, 3), keepdim=True)).expand_as(x)
        return self.leave(torch.cat([whole, self.local(x)], 1))


class SPPFCSPC(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.enter = nn.Sequential(*(conv_block(channels, channels, kernel) for kernel in (1, 3, 1)))
        self.merge = nn.Sequential(conv_block(4 * channels, channels), conv_block(channels, channels, 3))
        self.bypass = conv_block(channels, channels)
        self.leave = conv_block(2 * channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        return self.leave(torch.cat([self.merge(_pyramid(self.enter(x), ("MMM",))), self.bypass(x)], 1))


class BasicRFB(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        linear, rectified = partial(conv_block, activation=nn.Identity), partial(conv_block, activation=nn.ReLU)
        thin, middle, wide = channels // 8, 3 * channels // 16, channels // 4

        def branch(dilation: int, *body: nn.Module) -> nn.Module:
            return nn.Sequential(linear(channels, thin), *body, linear(wide, wide, 3, dilation=dilation))

        self.branches = Parallel(
            [
                branch(2, rectified(thin, wide, 3)),
                branch(3, rectified(thin, wide, 3)),
                branch(5, rectified(thin, middle, 3), rectified(middle, wide, 3)),
            ]
        )
        self.merge = linear(3 * wide, channels)
        self.bypass = linear(channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(0.1 * self.merge(self.branches(x)) + self.bypass(x))


POOLINGS: dict[str, Callable[[int], nn.Module]] = {
    "sppf": partial(PyramidPooling, chains=("MMM",)),
    "csppf": partial(PyramidPooling, chains=("MAM", "AMA")),
    "csppf-parallel": partial(PyramidPooling, chains=("MMM", "AAA")),
    "aspp": ASPP,
    "sppfcspc": SPPFCSPC,
    "basicrfb": BasicRFB,
}
