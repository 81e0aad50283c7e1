"""The test images that the models do worst on, with the truth and each model's verdicts."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from components.data.dataset import Dataset, Sample
from components.report.contents import Model
from components.report.pictures import embedded

WORST, DISPUTED = 8, 4


class Box(NamedTuple):
    kind: Literal["truth", "crowd", "found", "false", "missed"]
    xyxy: list[float]
    label: str
    score: float | None = None


class Case(NamedTuple):
    position: int
    sample: Sample
    picture: str
    truth: list[Box]
    verdicts: list[list[Box]]  # for each model


class Gallery(NamedTuple):
    worst: list[Case]
    disputed: list[Case]


class _Outcome(NamedTuple):
    """One model at its own confidence and IoU 0.5."""

    found: NDArray[np.bool_]  # [detections]
    false: NDArray[np.bool_]  # [detections]
    missed: NDArray[np.bool_]  # [objects]


def _outcome(model: Model) -> _Outcome:
    matches = model.matches
    shown = (matches.detections.score > np.float32(model.results["confidence"])) & ~matches.ignored[0]
    found, missed = shown & matches.hit[0], matches.objects.counted.copy()
    missed[matches.found[found]] = False
    return _Outcome(found, shown & ~found, missed)


def _case(test: Dataset, position: int, models: list[Model], outcomes: list[_Outcome]) -> Case:
    sample = test.samples[position]
    truth = [
        Box("crowd" if crowd else "truth", xyxy, test.classes[label])
        for xyxy, label, crowd in zip(sample.boxes_xyxy.tolist(), sample.labels, sample.crowd, strict=True)
    ]
    verdicts = []
    for model, outcome in zip(models, outcomes, strict=True):
        detections, missed = model.matches.detections, outcome.missed[model.matches.objects.image == position]
        boxes = [truth[index]._replace(kind="missed") for index in np.flatnonzero(missed)]
        rows = np.flatnonzero((detections.image == position) & (outcome.found | outcome.false))
        for row in rows[detections.score[rows].argsort(kind="stable")]:  # the best is drawn last, on top
            described = detections.boxes_xyxy[row].tolist(), test.classes[detections.label[row]]
            boxes.append(Box("found" if outcome.found[row] else "false", *described, float(detections.score[row])))
        verdicts.append(boxes)
    return Case(position, sample, embedded(test.image(sample)), truth, verdicts)


def gallery(test: Dataset, models: list[Model]) -> Gallery:
    """Worst: the most missed objects over all models, then the most false alarms. Disputed: of the other images,
    those with the most objects that one model finds and another misses."""
    outcomes, objects = [_outcome(model) for model in models], models[0].matches.objects

    def by_image(images: NDArray[np.int64]) -> NDArray[np.int64]:
        return np.bincount(images, minlength=len(test.samples))

    misses = np.sum([by_image(objects.image[outcome.missed]) for outcome in outcomes], 0)
    pairs = zip(models, outcomes, strict=True)
    alarms = np.sum([by_image(model.matches.detections.image[outcome.false]) for model, outcome in pairs], 0)
    worst = np.lexsort((-alarms, -misses))[:WORST]
    worst = worst[(misses + alarms)[worst] > 0]

    missed = np.stack([outcome.missed for outcome in outcomes])
    disputes = by_image(objects.image[missed.any(0) & ~missed.all(0)])
    disputes[worst] = 0
    disputed = np.argsort(-disputes, kind="stable")[:DISPUTED]
    chosen = worst, disputed[disputes[disputed] > 0]
    return Gallery(*([_case(test, position, models, outcomes) for position in part.tolist()] for part in chosen))
