"""Results by class, object size and image attribute, each with its counts."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from components.data.dataset import Dataset
from components.evaluation.bootstrap import METRICS, RECALLS, WEIGHTINGS_AT_ONCE, weighted_map
from components.evaluation.matching import Matches, areas
from components.evaluation.operating_point import RATES, rates_at
from components.evaluation.scoring import average_precisions

Slice = dict[str, Any]

SIZES = {"small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, np.inf)}
NO_VALUE = "(none)"


def _slice(
    name: str,
    matches: Matches,
    confidence: float,
    maps: tuple[float, float],
    objects: NDArray[np.bool_],
    detections: NDArray[np.bool_],
) -> Slice:
    images = matches.objects.image[objects & matches.objects.counted]
    counts = {"name": name, "images": len(np.unique(images)), "objects": len(images)}
    if not len(images):
        return counts | dict.fromkeys(METRICS + RATES)
    return counts | dict(zip(METRICS, maps, strict=True)) | rates_at(matches, confidence, objects, detections)


def class_slices(dataset: Dataset, matches: Matches, confidence: float) -> list[Slice]:
    from hotcoco.metrics import average_precision

    slices = []
    for label, name in enumerate(dataset.classes):
        objects, rows = matches.objects.label == label, matches.rows_of(label)
        count = int((objects & matches.objects.counted).sum())
        by_threshold = [
            average_precision(matches.detections.score[rows], hit, count, ignored, RECALLS)
            for hit, ignored in zip(matches.hit[:, rows], matches.ignored[:, rows], strict=True)
        ]
        maps = by_threshold[0], float(np.mean(by_threshold))
        slices.append(_slice(name, matches, confidence, maps, objects, matches.detections.label == label))
    return slices


def size_slices(matches: Matches, precision: NDArray[np.float64], confidence: float) -> list[Slice]:
    """`precision` is the evaluator's table by size. A true detection has its object's size, and a false one its own."""
    detected = np.where(matches.hit[0], matches.objects.area[matches.found], areas(matches.detections.boxes_xyxy))
    slices = []
    for column, (name, (low, high)) in enumerate(SIZES.items(), 1):
        objects, detections = ((low <= area) & (area <= high) for area in (matches.objects.area, detected))
        slices.append(
            _slice(name, matches, confidence, average_precisions(precision[..., column]), objects, detections)
        )
    return slices


def image_slices(matches: Matches, values: list[str], confidence: float) -> list[Slice]:
    """One slice for each distinct one of `values`, which has an entry for each image."""
    names, codes = np.unique(np.array(values, object), return_inverse=True)
    slices = []
    for first in range(0, len(names), WEIGHTINGS_AT_ONCE):
        some = np.arange(len(names))[first : first + WEIGHTINGS_AT_ONCE]
        members = codes == some[:, None]
        for name, images, maps in zip(names[some], members, weighted_map(matches, members).tolist(), strict=True):
            objects, detections = images[matches.objects.image], images[matches.detections.image]
            slices.append(_slice(name, matches, confidence, maps, objects, detections) | {"images": int(images.sum())})
    return slices


def attribute_slices(dataset: Dataset, matches: Matches, confidence: float) -> dict[str, list[Slice]]:
    return {
        key: image_slices(matches, [sample.attributes.get(key, NO_VALUE) for sample in dataset.samples], confidence)
        for key in sorted({key for sample in dataset.samples for key in sample.attributes})
    }


def largest(slices: list[Slice], count: int) -> list[Slice]:
    """The `count` slices with the most objects, in their own order, leaving out those with none."""
    ranked = sorted(range(len(slices)), key=lambda position: -slices[position]["objects"])[:count]
    return [slices[position] for position in sorted(ranked) if slices[position]["objects"]]
