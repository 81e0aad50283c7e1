"""YOLOv8's box, class and distribution losses."""

import torch
from torch import Tensor
from torch.nn import functional as F

from models.assigner import Targets, assign
from models.ciou import complete_iou
from models.head import BINS, Predictions, decode_boxes

LOSS_NAMES = ("box", "class", "dfl")


def _distribution_loss(box_logits: Tensor, anchors: Tensor, boxes_xyxy: Tensor) -> Tensor:
    """Cross-entropy with the two bins around each true distance, averaged over the sides."""
    points = anchors[..., :2]
    cells = torch.cat([points - boxes_xyxy[..., :2], boxes_xyxy[..., 2:] - points], -1) / anchors[..., 2:]
    bins = torch.arange(BINS, device=cells.device)
    shares = (1 - (cells.clamp(0, BINS - 1.01)[..., None] - bins).abs()).clamp(min=0)
    return -(shares * box_logits.unflatten(-1, (4, BINS)).log_softmax(-1)).sum(-1).mean(-1)


def detection_loss(predictions: Predictions, targets: Targets, least_side: float = 0) -> tuple[Tensor, Tensor]:
    """The weighted sums of LOSS_NAMES, [3], and the total quality that they are to be divided by.

    The division is left to the caller, because the total is over the global batch, across workers.
    """
    positions, quality = assign(predictions, targets, least_side)

    def at_candidates(values: Tensor) -> Tensor:
        picked = values.gather(1, positions.flatten(1)[..., None].expand(-1, -1, values.shape[2]))
        return picked.unflatten(1, positions.shape[1:]).float()

    # Binary cross-entropy is softplus(x) − target × x, and the target is zero but at the candidates.
    labels = targets.labels[:, :, None, None].expand(*positions.shape, 1)
    true_logits = at_candidates(predictions.class_logits).gather(3, labels)[..., 0]
    class_loss = F.softplus(predictions.class_logits.float()).sum() - (quality * true_logits).sum()

    box_logits, anchors = at_candidates(predictions.box_logits), predictions.anchors[positions]
    boxes_xyxy = targets.boxes_xyxy[:, :, None]
    box_loss = (quality * (1 - complete_iou(decode_boxes(box_logits, anchors), boxes_xyxy))).sum()
    distribution_loss = (quality * _distribution_loss(box_logits, anchors, boxes_xyxy)).sum()
    return torch.stack([7.5 * box_loss, 0.5 * class_loss, 1.5 * distribution_loss]), quality.sum()
