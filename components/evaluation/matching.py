"""The evaluator's verdict on each detection, as arrays. Slices, curves and the bootstrap only count these again."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from components.data.dataset import Dataset
from components.evaluation.detections import Detections
from components.evaluation.scoring import MOST_SCORED, coco_evaluation, xywh

IOU_THRESHOLDS = 10  # 0.5, 0.55, ..., 0.95


@dataclass(frozen=True, eq=False)
class Objects:
    """Every labelled box of a dataset, in order."""

    image: NDArray[np.int64]
    label: NDArray[np.int64]
    area: NDArray[np.float64]
    counted: NDArray[np.bool_]  # false for a crowd region


@dataclass(frozen=True, eq=False)
class Matches:
    image_count: int
    class_count: int
    objects: Objects
    detections: Detections  # those that COCO scores: class by class, best first
    hit: NDArray[np.bool_]  # [IoU thresholds, detections]: a true positive
    ignored: NDArray[np.bool_]  # [IoU thresholds, detections]: inside a crowd region, so neither true nor false
    found: NDArray[np.int64]  # [detections]: the position in `objects` of the match at IoU 0.5, or -1

    def rows_of(self, label: int) -> slice:
        return slice(*np.searchsorted(self.detections.label, [label, label + 1]))


def areas(boxes_xyxy: NDArray[np.floating]) -> NDArray[np.float64]:
    return (boxes_xyxy[:, 2:].astype(np.float64) - boxes_xyxy[:, :2]).prod(1)


def _scored(detections: Detections, class_count: int) -> Detections:
    """The best of each class in each image: class by class, best first. COCO breaks a tie by image, then by order."""
    ranked = detections[np.lexsort((detections.image, -detections.score, detections.label))]
    cells = ranked.image * class_count + ranked.label
    order = cells.argsort(kind="stable")
    surplus = order[MOST_SCORED:][cells[order[MOST_SCORED:]] == cells[order[:-MOST_SCORED]]]
    return ranked[np.delete(np.arange(len(ranked)), surplus)]


def _near_an_object(dataset: Dataset, detections: Detections) -> NDArray[np.int64]:
    """The rows that might match. The others are false at every threshold, and take no object from these."""
    from hotcoco.primitives import bbox_iou

    near, order = np.zeros(len(detections), bool), detections.image.argsort(kind="stable")
    by_image = np.split(order, np.searchsorted(detections.image[order], range(1, len(dataset.samples))))
    for sample, rows in zip(dataset.samples, by_image, strict=True):
        if len(rows) and len(sample.labels):
            overlap = bbox_iou(xywh(detections.boxes_xyxy[rows]), xywh(sample.boxes_xyxy), sample.crowd)
            near[rows] = ((overlap > 0.49) & (detections.label[rows, None] == sample.labels)).any(1)
    return np.flatnonzero(near)


def _verdicts(dataset: Dataset, detections: Detections) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """Each detection's object or -1, and whether it is ignored, both [IoU thresholds, detections]."""
    found = np.full((IOU_THRESHOLDS, len(detections)), -1, np.int64)
    ignored = np.zeros(found.shape, bool)
    # The evaluator hands over its verdicts as Python lists, which for all detections costs ten times the scoring.
    near = _near_an_object(dataset, detections)
    for pair in coco_evaluation(dataset, detections[near]).eval_imgs:
        if pair and pair["dtIds"]:
            rows = near[np.array(pair["dtIds"]) - 1]
            found[:, rows], ignored[:, rows] = np.array(pair["dtMatches"]) - 1, pair["dtIgnore"]
    return found, ignored


def match(dataset: Dataset, detections: Detections) -> Matches:
    samples = dataset.samples
    objects = Objects(
        np.repeat(np.arange(len(samples)), [len(sample.labels) for sample in samples]),
        np.concatenate([sample.labels for sample in samples]),
        areas(np.concatenate([sample.boxes_xyxy for sample in samples])),
        ~np.concatenate([sample.crowd for sample in samples]),
    )
    scored = _scored(detections, len(dataset.classes))
    found, ignored = _verdicts(dataset, scored)
    return Matches(
        len(samples), len(dataset.classes), objects, scored, (found >= 0) & ~ignored, ignored, found[0].copy()
    )
