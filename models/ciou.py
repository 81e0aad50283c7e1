"""Complete IoU: overlap, less penalties for distance and for a different shape."""

import math

import torch
from torch import Tensor

_GUARD = 1e-7


def complete_iou(first_xyxy: Tensor, second_xyxy: Tensor) -> Tensor:
    """[..., 4] twice, broadcast against each other -> [...]."""
    # Coordinates first and contiguous: the broadcast products below then vectorise on a CPU.
    left1, top1, right1, bottom1 = first_xyxy.movedim(-1, 0).contiguous()
    left2, top2, right2, bottom2 = second_xyxy.movedim(-1, 0).contiguous()
    width1, height1, width2, height2 = right1 - left1, bottom1 - top1, right2 - left2, bottom2 - top2

    shared_width = torch.minimum(right1, right2) - torch.maximum(left1, left2)
    shared_height = torch.minimum(bottom1, bottom2) - torch.maximum(top1, top2)
    shared = shared_width.clamp(min=0) * shared_height.clamp(min=0)
    iou = shared / (width1 * height1 + _GUARD + width2 * height2 - shared)

    diagonal = (width1 + width2 - shared_width).square() + (height1 + height2 - shared_height).square() + _GUARD
    apart_x, apart_y = (left1 + right1) / 2 - (left2 + right2) / 2, (top1 + bottom1) / 2 - (top2 + bottom2) / 2
    angle1, angle2 = torch.atan(width1 / (height1 + _GUARD)), torch.atan(width2 / (height2 + _GUARD))
    shape = 4 / math.pi**2 * (angle1 - angle2).square()
    shape_weight = shape.detach() / (1 + _GUARD - iou.detach() + shape.detach()).clamp(min=_GUARD)
    return iou - (apart_x.square() + apart_y.square()) / diagonal - shape_weight * shape
