"""Convolutions with batch norm. Each can fold itself into a lone convolution for deployment."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils import fuse_conv_bn_eval


class Foldable(nn.Module):
    """A module with a cheaper form that is equal to it in evaluation mode."""

    def folded(self) -> nn.Module:
        raise NotImplementedError


class ConvNorm(Foldable):
    def __init__(self, conv: nn.Conv2d, norm: nn.BatchNorm2d, activation: nn.Module) -> None:
        super().__init__()
        self.conv, self.norm, self.activation = conv, norm, activation

    def forward(self, x: Tensor) -> Tensor:
        return self.activation(self.norm(self.conv(x)))

    def folded_conv(self) -> nn.Conv2d:
        return fuse_conv_bn_eval(self.conv, self.norm)

    def folded(self) -> nn.Module:
        return nn.Sequential(self.folded_conv(), self.activation)


def conv_block(
    inputs: int,
    outputs: int,
    kernel: int = 1,
    stride: int = 1,
    *,
    groups: int = 1,
    dilation: int = 1,
    activation: type[nn.Module] = nn.SiLU,
) -> ConvNorm:
    """The detector's basic unit: a bias-free convolution, batch norm and an activation."""
    conv = nn.Conv2d(inputs, outputs, kernel, stride, dilation * (kernel // 2), dilation, groups, bias=False)
    return ConvNorm(conv, nn.BatchNorm2d(outputs, eps=1e-3, momentum=0.03), activation())


class RepConv(Foldable):
    """A 3×3 and a 1×1 branch in training, and one 3×3 convolution once folded."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.wide = conv_block(channels, channels, 3, activation=nn.Identity)
        self.point = conv_block(channels, channels, 1, activation=nn.Identity)

    def forward(self, x: Tensor) -> Tensor:
        return F.silu(self.wide(x) + self.point(x))

    @torch.no_grad()
    def folded(self) -> nn.Module:
        wide, point = self.wide.folded_conv(), self.point.folded_conv()
        assert wide.bias is not None and point.bias is not None
        wide.weight += F.pad(point.weight, (1, 1, 1, 1))
        wide.bias += point.bias
        return nn.Sequential(wide, nn.SiLU())


class Parallel(nn.ModuleList):
    """Every branch reads the input, and their outputs are concatenated."""

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([branch(x) for branch in self], 1)
