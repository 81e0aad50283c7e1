"""The gate: whether what two models found on the same images shows that the challenger should be the champion."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from components.data.dataset import Dataset
from components.evaluation.bootstrap import METRICS, Gain, paired_gain, weighted_map
from components.evaluation.detections import Detections
from components.evaluation.matching import Matches, Objects, match
from components.promotion_config import GateConfig

_MOST_NAMED = 10


@dataclass(frozen=True)
class Showing:
    """What one model did on the images. Labels are positions in its own classes."""

    classes: Sequence[str]
    detections: Detections
    treated: Mapping[str, Detections]  # under each of the gate's conditions
    latency_ms: float


@dataclass(frozen=True)
class Scoring:
    metric: str
    resamples: int
    seed: int

    def score(self, matches: Matches) -> float:
        return float(weighted_map(matches, np.ones((1, matches.image_count), bool))[0, METRICS.index(self.metric)])

    def gain(self, challenger: Matches, champion: Matches) -> Gain:
        return paired_gain(challenger, champion, self.resamples, self.seed)[self.metric]


@dataclass(frozen=True)
class Verdict:
    challenger: float
    champion: float
    gain: Gain
    objections: list[str]  # the gate holds if there is none
    notes: list[str]


def points(gain: Gain) -> str:
    return f"{100 * gain.value:+.1f} points (95% interval {100 * gain.low:+.1f} to {100 * gain.high:+.1f})"


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more} more" if (more := len(names) - _MOST_NAMED) > 0 else "")


def _matched(dataset: Dataset, classes: Sequence[str], detections: Detections) -> Matches:
    """Classes are joined by name. One that the model lacks scores 0, and one that the data lacks cannot be scored."""
    positions = {name: position for position, name in enumerate(dataset.classes)}
    labels = np.array([positions.get(name, -1) for name in classes], np.int64)[detections.label]
    return match(dataset, replace(detections, label=labels)[labels >= 0])


def _of_class(matches: Matches, label: int) -> Matches:
    chosen = matches.objects.label == label
    return replace(matches, objects=Objects(*(column[chosen] for column in vars(matches.objects).values())))


def _of_images(dataset: Dataset, matches: Matches, positions: NDArray[np.int64]) -> Matches:
    found = matches.detections[np.isin(matches.detections.image, positions)]
    part = replace(dataset, samples=tuple(dataset.samples[position] for position in positions))
    return match(part, replace(found, image=np.searchsorted(positions, found.image)))


def _images_by_value(dataset: Dataset, attribute: str) -> dict[str, list[int]]:
    """In any letter case, since the name is often a spreadsheet's heading."""
    members: dict[str, list[int]] = {}
    for position, sample in enumerate(dataset.samples):
        for value in {value for key, value in sample.attributes.items() if key.casefold() == attribute.casefold()}:
            members.setdefault(value, []).append(position)
    return members


def _slices(dataset: Dataset, both: list[Matches], gate: GateConfig) -> Iterator[tuple[str, list[Matches]]]:
    for label, name in enumerate(dataset.classes):
        yield f"class {name}", [_of_class(matches, label) for matches in both]
    for attribute in gate.attributes:
        for value, positions in sorted(_images_by_value(dataset, attribute).items()):
            yield f"{attribute} {value}", [_of_images(dataset, matches, np.array(positions)) for matches in both]


def _falls(parts: list[tuple[str, list[Matches]]], gate: GateConfig, scoring: Scoring) -> tuple[list[str], list[str]]:
    """The large falls that the bootstrap supports, and those that may be noise; the largest first."""
    falls = []
    for name, (ours, theirs) in parts:
        objects = int(ours.objects.counted.sum())
        if objects and scoring.score(theirs) - scoring.score(ours) > gate.max_fall:
            falls.append((scoring.gain(ours, theirs), name, objects))
    sure, unsure = [], []
    for gain, name, objects in sorted(falls):
        if objects >= gate.min_objects and gain.high < 0:
            sure.append(f"{name} falls by more than {100 * gate.max_fall:g} points: {points(gain)}, {objects} objects")
        else:
            unsure.append(f"{name} ({100 * gain.value:+.1f}, {objects} objects)")
    more = [f"{len(sure) - _MOST_NAMED} more slices fall too"] if len(sure) > _MOST_NAMED else []
    return sure[:_MOST_NAMED] + more, unsure


def _gain_objections(gain: Gain, gate: GateConfig) -> Iterator[str]:
    if gain.low > gate.min_gain:
        return
    if gain.high < 0:
        yield f"it is worse than the champion: {points(gain)}"
    elif gate.min_gain:
        yield f"a gain above {100 * gate.min_gain:g} points is not shown: {points(gain)}"
    else:
        yield f"the difference may be noise: {points(gain)}"


def _latency_objections(ours: float, theirs: float, gate: GateConfig) -> Iterator[str]:
    if gate.max_latency_ms is not None and ours > gate.max_latency_ms:
        yield f"it takes {ours:.1f} ms an image, and the budget is {gate.max_latency_ms:g} ms"
    if gate.max_slowdown is not None and ours > gate.max_slowdown * theirs:
        yield f"it takes {ours / theirs:.2f}× the champion's time, and the budget is {gate.max_slowdown:g}×"


def judge(dataset: Dataset, challenger: Showing, champion: Showing, gate: GateConfig, scoring: Scoring) -> Verdict:
    """`dataset` must have objects, and no image that either model was trained on."""
    pair = (challenger, champion)
    both = [_matched(dataset, model.classes, model.detections) for model in pair]
    treated = [
        (name, [_matched(dataset, model.classes, model.treated[name]) for model in pair]) for name in gate.conditions
    ]
    gain = scoring.gain(*both)
    falls, unsure = _falls([*_slices(dataset, both, gate), *treated], gate, scoring)
    objections = [*_gain_objections(gain, gate), *falls]
    if lost := [name for name in champion.classes if name not in challenger.classes]:
        objections.append(f"it lacks classes that the champion detects: {_listed(lost)}")
    objections += _latency_objections(challenger.latency_ms, champion.latency_ms, gate)

    notes = [f"Falls with too little behind them to count: {_listed(unsure)}."] if unsure else []
    present = [dataset.classes[label] for label in np.unique(both[0].objects.label)]
    for role, model in (("challenger", challenger), ("champion", champion)):
        if unknown := [name for name in present if name not in model.classes]:
            notes.append(f"The {role} scores 0 on classes that it was not trained for: {_listed(unknown)}.")
    if absent := [key for key in gate.attributes if not _images_by_value(dataset, key)]:
        notes.append(f"Not checked, since no image has it: {_listed(absent)}.")
    return Verdict(scoring.score(both[0]), scoring.score(both[1]), gain, objections, notes)
