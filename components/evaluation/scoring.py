"""COCO's average precision, from hotcoco: the one evaluator of training, evaluation and promotion."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from components.data.dataset import Dataset
from components.evaluation.detections import Detections

if TYPE_CHECKING:
    from hotcoco import COCOeval

MOST_SCORED = 100  # detections of one class in one image


def xywh(boxes_xyxy: NDArray[np.floating]) -> NDArray[np.float64]:
    boxes = boxes_xyxy.astype(np.float64)
    boxes[:, 2:] -= boxes[:, :2]
    return boxes


def coco_evaluation(dataset: Dataset, detections: Detections, by_size: bool = False) -> "COCOeval":
    """The matched and accumulated evaluation. Ids are positions plus one, for images, classes, objects and rows."""
    from hotcoco import COCO, COCOeval

    samples = dataset.samples
    truth = COCO.from_arrays(
        [{"id": number, "width": sample.width, "height": sample.height} for number, sample in enumerate(samples, 1)],
        [{"id": number, "name": str(number)} for number in range(1, len(dataset.classes) + 1)],
        np.repeat(np.arange(1, len(samples) + 1), [len(sample.labels) for sample in samples]),
        np.concatenate([sample.labels for sample in samples]) + 1,
        xywh(np.concatenate([sample.boxes_xyxy for sample in samples])),
        iscrowd=np.concatenate([sample.crowd for sample in samples]),
    )
    rows = np.column_stack([detections.image + 1, xywh(detections.boxes_xyxy), detections.score, detections.label + 1])
    evaluation = COCOeval(truth, truth.load_res(rows), "bbox")
    params = evaluation.params
    params.max_dets = [MOST_SCORED]
    if not by_size:
        params.area_rng, params.area_rng_lbl = params.area_rng[:1], params.area_rng_lbl[:1]
    evaluation.evaluate()
    evaluation.accumulate()
    return evaluation


def precision_table(evaluation: "COCOeval") -> NDArray[np.float64]:
    """Precision by [IoU threshold, recall, class, object size]; -1 where there is no object."""
    assert evaluation.eval is not None
    return np.asarray(evaluation.eval["precision"], np.float64)[..., -1]


def average_precisions(precision: NDArray[np.float64]) -> tuple[float, float]:
    """mAP50 and mAP50-95 of a part of the precision table, [IoU threshold, ...]. With no object, both are 0."""
    present = precision[0] >= 0
    return (float(precision[0, present].mean()), float(precision[:, present].mean())) if present.any() else (0.0, 0.0)


def mean_average_precision(dataset: Dataset, detections: Detections) -> tuple[float, float]:
    """mAP50 and mAP50-95, over the classes that have objects."""
    if not len(detections):
        return 0.0, 0.0
    return average_precisions(precision_table(coco_evaluation(dataset, detections))[..., 0])
