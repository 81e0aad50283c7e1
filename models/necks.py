"""Feature fusion across strides: YOLOv8's PAN and GOI-YOLO's RepGFPN."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from models.architecture import Architecture
from models.attention import DRAMiT
from models.blocks import C2f, RepStage
from models.layers import conv_block
from models.upsample import DySample

# Each builds its part for a number of channels.
UPSAMPLERS: dict[str, Callable[[Architecture, int], nn.Module]] = {
    "nearest": lambda *_: nn.Upsample(scale_factor=2),
    "dysample": lambda architecture, channels: DySample(channels, architecture.beta, architecture.groups),
}
ATTENTIONS: dict[str, Callable[[int], nn.Module]] = {"none": nn.Identity, "dramit": DRAMiT}


def _upsampler(architecture: Architecture, channels: int) -> nn.Module:
    return UPSAMPLERS[architecture.upsampler](architecture, channels)


class PAN(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        c3, c4, c5 = architecture.widths
        self.up5, self.middle4 = _upsampler(architecture, c5), C2f(c5 + c4, c4)
        self.up4, self.out3 = _upsampler(architecture, c4), C2f(c4 + c3, c3)
        self.attention = ATTENTIONS[architecture.attention](c3)
        self.down3, self.out4 = conv_block(c3, c3, 3, 2), C2f(c3 + c4, c4)
        self.down4, self.out5 = conv_block(c4, c4, 3, 2), C2f(c4 + c5, c5)

    def forward(self, b3: Tensor, b4: Tensor, b5: Tensor) -> list[Tensor]:
        m4 = self.middle4(torch.cat([self.up5(b5), b4], 1))
        p3 = self.attention(self.out3(torch.cat([self.up4(m4), b3], 1)))
        p4 = self.out4(torch.cat([self.down3(p3), m4], 1))
        return [p3, p4, self.out5(torch.cat([self.down4(p4), b5], 1))]


class RepGFPN(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        c3, c4, c5 = architecture.widths
        self.down_b4, self.reduce_b5 = conv_block(c4, c4, 3, 2), conv_block(c5, c4)
        self.middle5 = RepStage(2 * c4, c4)
        self.up5, self.down_b3 = _upsampler(architecture, c4), conv_block(c3, c3, 3, 2)
        self.middle4 = RepStage(2 * c4 + c3, c4)
        self.up4, self.out3 = _upsampler(architecture, c4), RepStage(c4 + c3, c3)
        self.attention = ATTENTIONS[architecture.attention](c3)
        self.down_p3, self.out4 = conv_block(c3, c3, 3, 2), RepStage(c3 + c4, c4)
        self.down_m4, self.down_p4 = conv_block(c4, c3, 3, 2), conv_block(c4, c3, 3, 2)
        self.out5 = RepStage(c4 + 2 * c3, c5)

    def forward(self, b3: Tensor, b4: Tensor, b5: Tensor) -> list[Tensor]:
        m5 = self.middle5(self.down_b4(b4), self.reduce_b5(b5))
        m4 = self.middle4(self.up5(m5), self.down_b3(b3), b4)
        p3 = self.attention(self.out3(self.up4(m4), b3))
        p4 = self.out4(self.down_p3(p3), m4)
        return [p3, p4, self.out5(m5, self.down_m4(m4), self.down_p4(p4))]


NECKS = {"pan": PAN, "repgfpn": RepGFPN}
