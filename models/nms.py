"""Greedy per-class non-maximum suppression for a whole batch, on any device.

Candidates are visited best first, a block at a time. A block meets the boxes kept so far and then itself, so the
work is a few dense operations, and an image leaves as soon as it has enough boxes.
"""

from typing import NamedTuple

import torch
from torch import Tensor


class Kept(NamedTuple):
    """The surviving boxes of a batch: image by image, best first."""

    image: Tensor  # [kept], positions in the batch
    boxes_xyxy: Tensor  # [kept, 4]
    scores: Tensor  # [kept]
    labels: Tensor  # [kept]


def _suppresses(first: Tensor, second: Tensor, iou: float) -> Tensor:
    """[5, B, m] and [5, B, n], each x1, y1, x2, y2 and label -> [B, m, n]: same class and overlap above `iou`."""
    left, top, right, bottom, label = first[..., :, None]
    other_left, other_top, other_right, other_bottom, other_label = second[..., None, :]
    shared = torch.minimum(right, other_right).sub_(torch.maximum(left, other_left)).clamp_(min=0)
    shared *= torch.minimum(bottom, other_bottom).sub_(torch.maximum(top, other_top)).clamp_(min=0)
    areas = (right - left) * (bottom - top) + (other_right - other_left) * (other_bottom - other_top)
    return (shared > areas.sub_(shared).mul_(iou)).logical_and_(label == other_label)


def _any_of(chosen: Tensor, pairs: Tensor) -> Tensor:
    """[B, m] bool and [B, m, n] of 0 or 1 -> [B, n]: whether a chosen row holds a 1 in the column."""
    return torch.bmm(chosen[:, None].float(), pairs)[:, 0] > 0


def _survivors(block: Tensor, free: Tensor, iou: float) -> Tensor:
    """Greedy suppression among the `free` [B, n] boxes of a sorted block. Each pass settles at least one more box."""
    pairs = _suppresses(block, block, iou).float().triu_(1)
    alive = free
    while not torch.equal(settled := free & ~_any_of(alive, pairs), alive):
        alive = settled
    return alive


def non_maximum_suppression(
    boxes_xyxy: Tensor,
    scores: Tensor,
    confidence: float = 0.001,
    iou: float = 0.7,
    keep: int = 300,
    candidates: int = 30_000,
) -> Kept:
    """Boxes [B, anchors, 4] and scores [B, anchors, classes] -> at most `keep` detections an image.

    Every (anchor, class) pair above `confidence` competes, up to the best `candidates`. Ties go to the first anchor.
    """
    boxes_xyxy, scores, device = boxes_xyxy.float(), scores.float(), scores.device
    image, anchor, label = ((scores > confidence) & boxes_xyxy.isfinite().all(2, keepdim=True)).nonzero(as_tuple=True)
    score = scores[image, anchor, label]
    # Positive floats are ordered as their bits are, so one integer sort orders by image and then by falling score.
    order = ((image << 32) - score.view(torch.int32)).argsort(stable=True)
    image, anchor, label, score = image[order], anchor[order], label[order], score[order]
    columns = torch.cat([boxes_xyxy[image, anchor].T, label[None].float()])

    counts = image.bincount(minlength=len(scores))
    starts = counts.cumsum(0) - counts
    counts = counts.clamp(max=candidates)
    # Each image's kept candidates. The spare column takes the writes of those that are not kept.
    kept = torch.zeros(len(scores), keep + 1, dtype=torch.long, device=device)
    kept_counts = torch.zeros_like(counts)
    slots = torch.arange(keep, device=device)
    # A CPU pays for each pair of boxes, and a GPU for each block.
    ranks = torch.arange(128 if device.type == "cpu" else 1024, device=device)
    while len(active := ((counts > ranks[0]) & (kept_counts < keep)).nonzero()[:, 0]):
        free = ranks < counts[active, None]
        members = (starts[active, None] + ranks) * free
        block, so_far = columns[:, members], kept_counts[active, None]
        if most := int(so_far.max()):
            earlier = _suppresses(columns[:, kept[active, :most]], block, iou)
            free &= ~_any_of(slots[:most] < so_far, earlier.float())
        alive = _survivors(block, free, iou)
        kept[active[:, None], torch.where(alive, so_far + alive.cumsum(1) - 1, keep).clamp_(max=keep)] = members
        kept_counts[active] += alive.sum(1)
        ranks = ranks + len(ranks)

    chosen = kept[:, :keep][slots < kept_counts[:, None]]
    return Kept(image[chosen], columns[:4, chosen].T, score[chosen], label[chosen])
