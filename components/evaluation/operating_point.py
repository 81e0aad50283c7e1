"""Precision, recall and F1 at a confidence, and the confidence that does best."""

import numpy as np
from numpy.typing import NDArray

from components.evaluation.matching import Matches

RATES = ("precision", "recall", "f1")
CONFIDENCES = np.arange(1, 1000) / 1000


def _mean_rates(true: NDArray[np.integer], detected: NDArray[np.integer], objects: NDArray[np.integer]) -> NDArray:
    """Counts [..., classes] twice and [classes] -> RATES [3, ...], averaged over the classes that have objects."""
    true, detected, objects = true[..., objects > 0], detected[..., objects > 0], objects[objects > 0]
    return np.stack([true / np.maximum(detected, 1), true / objects, 2 * true / (detected + objects)]).mean(-1)


def rates_at(
    matches: Matches, confidence: float, objects: NDArray[np.bool_], detections: NDArray[np.bool_]
) -> dict[str, float]:
    """RATES at IoU 0.5, of the chosen objects and detections. At least one chosen object must count."""
    shown = detections & (matches.detections.score > np.float32(confidence)) & ~matches.ignored[0]
    labels = matches.detections.label
    chosen = (labels[shown & matches.hit[0]], labels[shown], matches.objects.label[objects & matches.objects.counted])
    rates = _mean_rates(*(np.bincount(part, minlength=matches.class_count) for part in chosen))
    return dict(zip(RATES, rates.tolist(), strict=True))


def rate_curves(matches: Matches) -> NDArray[np.float64]:
    """RATES at each of CONFIDENCES, [3, confidences]."""
    true, detected = np.zeros((2, len(CONFIDENCES), matches.class_count), np.int64)
    for label in range(matches.class_count):
        rows = matches.rows_of(label)
        for counts, chosen in ((true, matches.hit[0, rows]), (detected, ~matches.ignored[0, rows])):
            counts[:, label] = np.searchsorted(-matches.detections.score[rows][chosen], -CONFIDENCES.astype(np.float32))
    objects = np.bincount(matches.objects.label[matches.objects.counted], minlength=matches.class_count)
    return _mean_rates(true, detected, objects)


def best_confidence(matches: Matches) -> float | None:
    """The confidence with the best F1, and of equals the middle one. None if nothing was found."""
    f1 = rate_curves(matches)[RATES.index("f1")]
    best = np.flatnonzero(f1 == f1.max())
    return float(CONFIDENCES[best[len(best) // 2]]) if f1.any() else None
