"""The test images that the models do worst on, with the truth and each model's verdicts."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from components.data.dataset import Dataset, Sample
from components.report.contents import Model
from components.report.pictures import embedded

WORST, OTHERS = 6, 3


class Box(NamedTuple):
    kind: Literal["truth", "crowd", "found", "false", "missed"]
    xyxy: list[float]
    label: str
    score: float | None = None

    @property
    def area(self) -> float:
        left, top, right, bottom = self.xyxy
        return (right - left) * (bottom - top)


class Case(NamedTuple):
    position: int
    sample: Sample
    picture: str
    truth: list[Box]
    verdicts: list[list[Box]]  # for each model


class Gallery(NamedTuple):
    """No image is in two of the lists."""

    worst: list[Case]  # the most missed objects over all models, then the most false alarms, then the faintest find
    overlooked: list[Case]  # the largest objects, for their picture, that every model misses
    disputed: list[Case]  # the most objects that one model finds and another misses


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
        for row in np.flatnonzero((detections.image == position) & (outcome.found | outcome.false)):
            described = detections.boxes_xyxy[row].tolist(), test.classes[detections.label[row]]
            boxes.append(Box("found" if outcome.found[row] else "false", *described, float(detections.score[row])))
        verdicts.append(boxes)
    return Case(position, sample, embedded(test.image(sample)), truth, verdicts)


def gallery(test: Dataset, models: list[Model]) -> Gallery:
    outcomes, objects = [_outcome(model) for model in models], models[0].matches.objects
    missed = np.stack([outcome.missed for outcome in outcomes])
    by_all = missed.all(0)
    misses, alarms, doubt, largest, disputes = np.zeros((5, len(test.samples)))
    np.add.at(misses, objects.image, missed.sum(0))
    for model, outcome in zip(models, outcomes, strict=True):
        found = model.matches.detections[outcome.found]
        np.add.at(alarms, model.matches.detections.image[outcome.false], 1)
        np.maximum.at(doubt, found.image, 1 - found.score)
    np.maximum.at(largest, objects.image[by_all], objects.area[by_all])
    largest /= [sample.width * sample.height for sample in test.samples]
    np.add.at(disputes, objects.image[missed.any(0) & ~by_all], 1)

    unused = np.ones(len(test.samples), bool)

    def top(badness: NDArray[np.float64], count: int) -> list[Case]:
        ranked = np.argsort(-badness, kind="stable")
        chosen = ranked[(unused & (badness > 0))[ranked]][:count]
        unused[chosen] = False
        return [_case(test, position, models, outcomes) for position in chosen.tolist()]

    worst = top(misses * (alarms.max() + 1) + alarms + doubt, WORST)
    return Gallery(worst, top(largest, OTHERS), top(disputes, OTHERS))
