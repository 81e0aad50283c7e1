import pytest
import torch

from models.nms import non_maximum_suppression


def crowded(seed, images=3, anchors=250, classes=3):
    generator = torch.Generator().manual_seed(seed)
    centres = torch.rand(images, anchors, 2, generator=generator) * 40
    halves = 15 + torch.rand(images, anchors, 2, generator=generator) * 10
    # Two decimals make many ties.
    scores = (torch.rand(images, anchors, classes, generator=generator) ** 2).round(decimals=2)
    return torch.cat([centres - halves, centres + halves], 2), scores


def one_at_a_time(boxes, scores, confidence, keep, candidates):
    def iou(a, b):
        shared = max(min(a[2], b[2]) - max(a[0], b[0]), 0) * max(min(a[3], b[3]) - max(a[1], b[1]), 0)
        return shared / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared)

    pairs = [(box, score, label) for box, row in zip(boxes, scores, strict=True) for label, score in enumerate(row)]
    kept = []
    for box, score, label in sorted(pairs, key=lambda pair: -pair[1])[:candidates]:
        if score > confidence and all(other[2] != label or iou(other[0], box) <= 0.7 for other in kept):
            kept.append((box, score, label))
    return kept[:keep]


@pytest.mark.parametrize(
    ("confidence", "keep", "candidates"),
    [(0.001, 300, 30_000), (0.001, 70, 30_000), (0.001, 300, 200), (0.905, 300, 999)],
)
def test_equals_suppression_one_box_at_a_time(confidence, keep, candidates):
    boxes, scores = crowded(keep)
    scores[1, 40:] = 0
    kept = non_maximum_suppression(boxes, scores, confidence, keep=keep, candidates=candidates)
    for image in range(len(boxes)):
        found = zip(*(column[kept.image == image].tolist() for column in kept[1:]), strict=True)
        assert list(found) == one_at_a_time(boxes[image].tolist(), scores[image].tolist(), confidence, keep, candidates)


def test_a_suppressed_box_suppresses_nothing():
    lefts = torch.arange(301.0)
    boxes = torch.stack([lefts, lefts * 0, lefts + 10, lefts * 0 + 10], 1)
    kept = non_maximum_suppression(boxes[None], torch.linspace(0.9, 0.1, 301)[None, :, None])
    assert kept.boxes_xyxy[:, 0].tolist() == list(range(0, 301, 2))


def test_nothing_confident_or_finite_gives_nothing():
    boxes, scores = crowded(0)
    scores[0], scores[1], boxes[2] = 0, torch.nan, torch.nan
    kept = non_maximum_suppression(boxes, scores)
    assert kept.boxes_xyxy.shape == (0, 4)
