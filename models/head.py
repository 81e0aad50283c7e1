"""The anchor-free head, and the decoding of what it gives."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from models.architecture import STRIDES, Architecture
from models.layers import conv_block
from models.stems import STEMS

BINS = 16  # each side's distance is a distribution over 0 to 15 cells


class Predictions(NamedTuple):
    box_logits: Tensor  # [batch, anchors, 4 × BINS]: left, top, right, bottom
    class_logits: Tensor  # [batch, anchors, classes]
    anchors: Tensor  # [anchors, 3]: x and y in pixels, and the stride


def decode_boxes(box_logits: Tensor, anchors: Tensor) -> Tensor:
    """[..., 4 × BINS] and [..., 3] -> xyxy in pixels, [..., 4]."""
    bins = torch.arange(BINS, device=box_logits.device, dtype=torch.float32)
    cells = (box_logits.unflatten(-1, (4, BINS)).float().softmax(-1) * bins).sum(-1)
    points, reach = anchors[..., :2], cells * anchors[..., 2:]
    return torch.cat([points - reach[..., :2], points + reach[..., 2:]], -1)


def _anchors(features: Tensor, stride: int) -> Tensor:
    rows, columns = (torch.arange(side, device=features.device) + 0.5 for side in features.shape[2:])
    y, x = torch.meshgrid(rows, columns, indexing="ij")
    return torch.stack([x, y, torch.ones_like(x)], -1).flatten(0, 1) * stride


def _tower(inputs: int, width: int) -> nn.Module:
    return nn.Sequential(conv_block(inputs, width, 3), conv_block(width, width, 3))


def _output(inputs: int, outputs: int, bias: float) -> nn.Conv2d:
    conv = nn.Conv2d(inputs, outputs, 1)
    conv.bias = nn.Parameter(torch.full((outputs,), bias))
    return conv


class Level(nn.Module):
    """One stride's head: a tower for each task, or one stem for both."""

    def __init__(self, architecture: Architecture, channels: int, stride: int, class_count: int) -> None:
        super().__init__()
        self.stem: nn.Module = nn.Identity()
        self.box_tower: nn.Module = nn.Identity()
        self.class_tower: nn.Module = nn.Identity()
        box_width = class_width = channels
        if architecture.head == "decoupled":
            finest = architecture.widths[0]
            box_width, class_width = max(4 * BINS, finest // 4), max(finest, min(class_count, 100))
            self.box_tower, self.class_tower = _tower(channels, box_width), _tower(channels, class_width)
        else:
            self.stem = STEMS[architecture.head](channels)
        self.box_output = _output(box_width, 4 * BINS, 1.0)
        # The prior is five objects in a 640 px picture.
        self.class_output = _output(class_width, class_count, math.log(5 / class_count / (640 / stride) ** 2))

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """[batch, cells, 4 × BINS] and [batch, cells, classes]."""
        shared = self.stem(features)
        boxes, classes = self.box_output(self.box_tower(shared)), self.class_output(self.class_tower(shared))
        return boxes.permute(0, 2, 3, 1).flatten(1, 2), classes.permute(0, 2, 3, 1).flatten(1, 2)


class Head(nn.Module):
    def __init__(self, architecture: Architecture, class_count: int) -> None:
        super().__init__()
        levels = zip(architecture.widths, STRIDES, strict=True)
        self.levels = nn.ModuleList(Level(architecture, channels, stride, class_count) for channels, stride in levels)

    def forward(self, maps: list[Tensor]) -> Predictions:
        boxes, classes = zip(*(level(features) for level, features in zip(self.levels, maps, strict=True)), strict=True)
        anchors = [_anchors(features, stride) for features, stride in zip(maps, STRIDES, strict=True)]
        return Predictions(torch.cat(boxes, 1), torch.cat(classes, 1), torch.cat(anchors))
