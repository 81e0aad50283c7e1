"""The evaluator's verdict on each detection, as arrays. Slices, curves and the bootstrap only count these again."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from components.data.dataset import Dataset
from components.evaluation.detections import Detections
from components.evaluation.scoring import coco_evaluation

if TYPE_CHECKING:
    from hotcoco import COCOeval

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


def _verdicts(evaluation: "COCOeval", count: int) -> tuple[NDArray[np.int64], NDArray[np.bool_], NDArray[np.int64]]:
    """Each detection's object and whether it is ignored, [IoU thresholds, count]; and the rows that were scored."""
    found = np.full((IOU_THRESHOLDS, count), -1, np.int64)
    ignored = np.zeros((IOU_THRESHOLDS, count), bool)
    scored = np.zeros(count, bool)
    for pair in evaluation.eval_imgs:
        if pair and pair["dtIds"]:
            rows = np.array(pair["dtIds"]) - 1
            scored[rows] = True
            if pair["gtIds"]:
                found[:, rows], ignored[:, rows] = np.array(pair["dtMatches"]) - 1, pair["dtIgnore"]
    return found, ignored, np.flatnonzero(scored)


def match(dataset: Dataset, detections: Detections) -> Matches:
    samples = dataset.samples
    objects = Objects(
        np.repeat(np.arange(len(samples)), [len(sample.labels) for sample in samples]),
        np.concatenate([sample.labels for sample in samples]),
        areas(np.concatenate([sample.boxes_xyxy for sample in samples])),
        ~np.concatenate([sample.crowd for sample in samples]),
    )
    found, ignored, rows = _verdicts(coco_evaluation(dataset, detections), len(detections))
    # COCO breaks a tie of scores by image, and then by the order given.
    rows = rows[np.lexsort((detections.image[rows], -detections.score[rows], detections.label[rows]))]
    found, ignored = found[:, rows], ignored[:, rows]
    hit = (found >= 0) & ~ignored
    return Matches(len(samples), len(dataset.classes), objects, detections[rows], hit, ignored, found[0])
