"""Cross-stage blocks: YOLOv8's C2f, Dark-YOLO's PSM and RepGFPN's stage."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from models.layers import RepConv, conv_block


class SimAM(nn.Module):
    """Parameter-free attention: weighs each pixel by how far it stands from its channel's mean."""

    def forward(self, x: Tensor) -> Tensor:
        exact = x.float()  # the sum of squares overflows in 16 bits
        distance = (exact - exact.mean((2, 3), keepdim=True)).square()
        others = x.shape[2] * x.shape[3] - 1 + 1e-9  # a single pixel has no others, and no distance
        variance = distance.sum((2, 3), keepdim=True) / others
        return x * torch.sigmoid(distance * (0.25 / (variance + 1e-4)) + 0.5).to(x.dtype)


class PartialUnit(nn.Module):
    """A 3×3 convolution of the first quarter of the channels, then a 1×1 that mixes them all."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.parts = [channels // 4, channels - channels // 4]
        self.partial = nn.Conv2d(channels // 4, channels // 4, 3, padding=1, bias=False)
        self.mix = conv_block(channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        active, passive = x.split(self.parts, 1)
        return self.mix(torch.cat([self.partial(active), passive], 1))


def _plain_unit(channels: int) -> nn.Module:
    return conv_block(channels, channels, 3)


# A bottleneck's layers, each built for a number of channels.
BOTTLENECKS: dict[str, tuple[Callable[[int], nn.Module], ...]] = {
    "c2f": (_plain_unit, _plain_unit),
    "simam": (_plain_unit, _plain_unit, lambda _: SimAM()),
    "pconv": (PartialUnit, PartialUnit),
    "psm": (PartialUnit, PartialUnit, lambda _: SimAM()),
}


def _bottleneck(channels: int, kind: str) -> nn.Module:
    return nn.Sequential(*(layer(channels) for layer in BOTTLENECKS[kind]))


class C2f(nn.Module):
    def __init__(self, inputs: int, outputs: int, repeats: int = 1, residual: bool = False, kind: str = "c2f") -> None:
        super().__init__()
        self.half_width = outputs // 2
        self.residual = residual
        self.enter = conv_block(inputs, outputs)
        self.bottlenecks = nn.ModuleList(_bottleneck(self.half_width, kind) for _ in range(repeats))
        self.leave = conv_block((repeats + 2) * self.half_width, outputs)

    def forward(self, x: Tensor) -> Tensor:
        maps = list(self.enter(x).split(self.half_width, 1))
        for bottleneck in self.bottlenecks:
            change = bottleneck(maps[-1])
            maps.append(maps[-1] + change if self.residual else change)
        return self.leave(torch.cat(maps, 1))


class RepStage(nn.Module):
    """RepGFPN's fusion node, over the concatenation of its inputs."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        half = outputs // 2
        self.bypass = conv_block(inputs, half)
        self.enter = conv_block(inputs, half)
        self.body = nn.Sequential(RepConv(half), conv_block(half, half, 3))
        self.leave = conv_block(outputs, outputs)

    def forward(self, *maps: Tensor) -> Tensor:
        x = torch.cat(maps, 1)
        entered = self.enter(x)
        return self.leave(torch.cat([self.bypass(x), entered + self.body(entered)], 1))
