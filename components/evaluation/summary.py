"""Everything that is reported about one subset, from its detections."""

from typing import Any

import numpy as np

from components.data.dataset import Dataset
from components.evaluation.bootstrap import RECALLS, intervals
from components.evaluation.matching import Matches
from components.evaluation.operating_point import CONFIDENCES, RATES, rate_curves
from components.evaluation.scoring import coco_evaluation, precision_table
from components.evaluation.slices import attribute_slices, class_slices, image_slices, size_slices

_HUNDREDTHS = slice(9, None, 10)


def summarise(dataset: Dataset, matches: Matches, confidence: float, resamples: int, seed: int) -> dict[str, Any]:
    """The `val` or `test` part of results.json. The dataset must have objects."""
    evaluation = coco_evaluation(dataset, matches.detections, by_size=True)
    precision = precision_table(evaluation)
    curves = precision[0, :, :, 0].T
    present = curves[:, 0] >= 0
    (whole,) = image_slices(matches, [""] * matches.image_count, confidence)
    del whole["name"]
    shown = matches.detections[(matches.detections.score > np.float32(confidence)) & ~matches.ignored[0]]
    confusion = coco_evaluation(dataset, shown).confusion_matrix(max_det=len(shown) + 1)["matrix"]
    return whole | {
        "intervals": intervals(matches, resamples, seed),
        "classes": class_slices(dataset, matches, confidence),
        "sizes": size_slices(matches, precision, confidence),
        "attributes": attribute_slices(dataset, matches, confidence),
        "precision_recall": {
            "recall": RECALLS.round(2).tolist(),
            "mean": curves[present].mean(0).round(5).tolist(),
            "classes": [curve.round(5).tolist() if curve[0] >= 0 else None for curve in curves],
        },
        "confidence_curve": {
            "confidence": CONFIDENCES[_HUNDREDTHS].tolist(),
            **dict(zip(RATES, rate_curves(matches)[:, _HUNDREDTHS].round(5).tolist(), strict=True)),
        },
        "confusion": confusion.tolist(),
    }
