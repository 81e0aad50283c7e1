"""The fixed-shape assigner and loss, against a restatement with loops over objects and anchors."""

import math

import pytest
import torch
from torch.nn import functional as F

from models.assigner import Targets, assign
from models.head import Predictions
from models.loss import detection_loss


def ciou(a, b):
    shared = (min(a[2], b[2]) - max(a[0], b[0])).clamp(min=0) * (min(a[3], b[3]) - max(a[1], b[1])).clamp(min=0)
    (wa, ha), (wb, hb) = a[2:] - a[:2], b[2:] - b[:2]
    iou = shared / (wa * ha + wb * hb - shared)
    diagonal = (torch.maximum(a[2:], b[2:]) - torch.minimum(a[:2], b[:2])).square().sum()
    nu = 4 / math.pi**2 * (torch.atan(wa / ha) - torch.atan(wb / hb)) ** 2
    return iou - ((a[:2] + a[2:] - b[:2] - b[2:]) / 2).square().sum() / diagonal - (nu / (1 - iou + nu)).detach() * nu


def reference_loss(box_logits, class_logits, anchors, boxes, labels):
    probabilities = box_logits.view(-1, 4, 16).softmax(-1)
    reach = probabilities @ torch.arange(16.0) * anchors[:, 2:]
    predicted = torch.cat([anchors[:, :2] - reach[:, :2], anchors[:, :2] + reach[:, 2:]], 1)
    claims = {}
    for index, (box, label) in enumerate(zip(boxes, labels, strict=True)):
        inside = [a for a, (x, y, _) in enumerate(anchors) if box[0] < x < box[2] and box[1] < y < box[3]]
        u = {a: max(ciou(predicted[a], box).item(), 0) for a in inside}
        t = {a: class_logits[a, label].sigmoid().item() ** 0.5 * u[a] ** 6 for a in inside}
        for a in sorted(inside, key=t.get, reverse=True)[:10]:
            claims.setdefault(a, []).append((u[a], t[a], index))
    winners = {a: max(claimants) for a, claimants in claims.items()}
    class_targets, box_loss, dfl = torch.zeros_like(class_logits), 0, 0
    for a, (_, t, index) in winners.items():
        own = [claim for claim in winners.values() if claim[2] == index]
        q = t * max(claim[0] for claim in own) / (max(claim[1] for claim in own) + 1e-9)
        class_targets[a, labels[index]] = q
        box_loss += q * (1 - ciou(predicted[a], boxes[index]))
        distances = torch.cat([anchors[a, :2] - boxes[index][:2], boxes[index][2:] - anchors[a, :2]]) / anchors[a, 2]
        for side, z in enumerate(distances.clamp(0, 14.99)):
            m, logs = int(z), probabilities[a, side].log()
            dfl -= q * ((m + 1 - z) * logs[m] + (z - m) * logs[m + 1]) / 4
    class_loss = F.binary_cross_entropy_with_logits(class_logits, class_targets, reduction="sum")
    return torch.stack([7.5 * box_loss, 0.5 * class_loss, 1.5 * dfl]), class_targets.sum()


def random_predictions():
    anchors = torch.tensor(
        [((x + 0.5) * s, (y + 0.5) * s, s) for s in (8, 16, 32) for y in range(64 // s) for x in range(64 // s)]
    )
    box_logits = (torch.randn(1, len(anchors), 4, 16) - 0.6 * torch.arange(16)).flatten(2)
    return Predictions(box_logits.requires_grad_(), torch.randn(1, len(anchors), 3, requires_grad=True), anchors)


@pytest.mark.parametrize(("seed", "padding"), [(0, 0), (1, 3), (2, 200)])
def test_loss_and_gradient_equal_the_reference_whatever_the_padding(seed, padding):
    torch.manual_seed(seed)
    predictions, corners = random_predictions(), torch.rand(5, 2) * 25
    boxes, labels = torch.cat([corners, corners + 12 + torch.rand(5, 2) * 25], 1), torch.randint(3, (5,))
    targets = Targets(F.pad(boxes, (0, 0, padding, 0))[None], F.pad(labels, (padding, 0))[None])
    ours = detection_loss(predictions, targets)
    expected = reference_loss(
        predictions.box_logits[0], predictions.class_logits[0], predictions.anchors, boxes, labels
    )
    torch.testing.assert_close(ours, expected, rtol=1e-4, atol=1e-4)
    gradients = [torch.autograd.grad(losses.sum(), predictions[:2]) for losses, _ in (ours, expected)]
    torch.testing.assert_close(*gradients, rtol=1e-3, atol=1e-4)


def test_an_object_labelled_twice_does_not_claim_an_anchor_twice():
    torch.manual_seed(0)
    twice = Targets(torch.tensor([[[10.0, 10, 50, 50]] * 2]), torch.zeros(1, 2, dtype=torch.long))
    anchors, quality = assign(random_predictions(), twice)
    assert len(anchors[quality > 0]) == len(anchors[quality > 0].unique()) == 10


def test_a_tiny_box_between_anchors_gets_one_only_with_a_least_side():
    predictions = random_predictions()
    predictions = predictions._replace(box_logits=(-0.5 * torch.arange(16.0)).repeat(1, len(predictions.anchors), 4))
    tiny = Targets(torch.tensor([[[25.0, 12.5, 31, 19.5]]]), torch.zeros(1, 1, dtype=torch.long))
    assert not assign(predictions, tiny).quality.any()
    assert assign(predictions, tiny, least_side=10).quality.any()
