"""Task-aligned assignment, with fixed shapes and no wait for the host."""

from typing import NamedTuple

import torch
from torch import Tensor

from models.ciou import complete_iou
from models.head import Predictions, decode_boxes

CANDIDATES = 10
# Objects are compared with every anchor this many at a time, so that a crowd needs no more memory than this.
_OBJECTS_AT_ONCE = 128


class Targets(NamedTuple):
    boxes_xyxy: Tensor  # [batch, objects, 4] in pixels; padding is all zeros
    labels: Tensor  # [batch, objects]


class Assignment(NamedTuple):
    anchors: Tensor  # [batch, objects, CANDIDATES]: positions among the anchors
    quality: Tensor  # [batch, objects, CANDIDATES]: the class target; 0 where the candidate is not a positive


def _eligible(points: Tensor, boxes_xyxy: Tensor, least_side: float) -> Tensor:
    """[anchors, 2] and [batch, objects, 4] -> [batch, objects, anchors]."""
    centres, sides = (boxes_xyxy[..., :2] + boxes_xyxy[..., 2:]) / 2, boxes_xyxy[..., 2:] - boxes_xyxy[..., :2]
    reach = torch.where(sides > 0, sides.clamp(min=least_side), 0) / 2
    x, y = points.T.contiguous()
    return ((x - centres[..., :1]).abs() < reach[..., :1]) & ((y - centres[..., 1:]).abs() < reach[..., 1:])


def _candidates(
    predicted_xyxy: Tensor, root_scores: Tensor, points: Tensor, targets: Targets, least_side: float
) -> tuple[Tensor, Tensor, Tensor]:
    """Each object's best anchors: positions, overlap and alignment, each [batch, objects, CANDIDATES]."""
    overlap = complete_iou(targets.boxes_xyxy[:, :, None], predicted_xyxy[:, None]).clamp(min=0)
    overlap = torch.where(_eligible(points, targets.boxes_xyxy, least_side), overlap, 0)
    images = torch.arange(len(root_scores), device=points.device)[:, None]
    alignment, positions = (root_scores[images, targets.labels] * overlap.square().pow(3)).topk(
        CANDIDATES, sorted=False
    )
    return positions, overlap.gather(2, positions), alignment


def _wins_anchor(positions: Tensor, overlap: Tensor, anchor_count: int) -> Tensor:
    """Of the candidates for one anchor, true for that with the highest overlap; the first object breaks a tie."""
    wanted, claim = positions.flatten(1), overlap.flatten(1)
    best = claim.new_zeros(len(claim), anchor_count).scatter_reduce(1, wanted, claim, "amax")
    last = claim.shape[1]
    order = torch.where(claim == best.gather(1, wanted), torch.arange(last, device=claim.device), last)
    first = order.new_full(best.shape, last).scatter_reduce(1, wanted, order, "amin")
    return ((order == first.gather(1, wanted)) & (order < last) & (claim > 0)).view_as(positions)


@torch.no_grad()
def assign(predictions: Predictions, targets: Targets, least_side: float = 0) -> Assignment:
    """`least_side` widens the region in which a small box may take anchors; at 0 they must lie inside it."""
    predicted_xyxy = decode_boxes(predictions.box_logits, predictions.anchors)
    root_scores = predictions.class_logits.float().sigmoid().sqrt().transpose(1, 2).contiguous()
    groups = zip(*(part.split(_OBJECTS_AT_ONCE, 1) for part in targets), strict=True)
    points = predictions.anchors[:, :2]
    found = [_candidates(predicted_xyxy, root_scores, points, Targets(*group), least_side) for group in groups]
    positions, overlap, alignment = (torch.cat(parts, 1) for parts in zip(*found, strict=True))

    positive = _wins_anchor(positions, overlap, len(points))
    overlap, alignment = overlap * positive, alignment * positive
    quality = alignment * overlap.amax(2, keepdim=True) / (alignment.amax(2, keepdim=True) + 1e-9)
    return Assignment(positions, quality)
