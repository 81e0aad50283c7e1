"""What a report is made from."""

import csv
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from components.data.dataset import Dataset
from components.evaluation.detections import Detections
from components.evaluation.matching import Matches, match
from components.evaluation.slices import attribute_slices, image_slices

History = list[dict[str, float]]


@dataclass(frozen=True, eq=False)
class Model:
    name: str
    weights: Path
    run: dict[str, Any]  # run.json
    history: History
    results: dict[str, Any]  # results.json
    matches: Matches  # on the test split


@dataclass(frozen=True, eq=False)
class Contents:
    models: list[Model]  # each keeps the colour of its position
    test: Dataset
    train_images: int
    generated: bool  # the demo's scenes, which say nothing of real accuracy
    leaked_images: int  # held-out images with a copy in another subset
    metric: str  # chooses the leader, on validation
    resamples: int
    seed: int


def read_history(path: Path) -> History:
    """One row an epoch. An epoch without validation lacks those keys."""
    with path.open(encoding="utf-8", newline="") as file:
        history = [{key: float(text) for key, text in row.items() if text} for row in csv.DictReader(file)]
    if not history or not all("epoch" in row for row in history):
        raise ValueError("it has no epochs")
    return history


def matches_behind(results: dict[str, Any], test: Dataset, detections: Detections) -> Matches | None:
    """The detections matched to `test`, or None if that does not give the stored results."""
    stored, confidence = results["test"], results["confidence"]
    if stored["images"] != len(test.samples) or tuple(results["classes"]) != test.classes:
        return None
    matches = match(test, detections)
    (whole,) = image_slices(matches, [""] * len(test.samples), confidence)
    now, then = (
        {key: [(part["name"], part["objects"]) for part in slices] for key, slices in attributes.items()}
        for attributes in (attribute_slices(test, matches, confidence), stored["attributes"])
    )
    same = now == then and whole["objects"] == stored["objects"]
    return matches if same and math.isclose(whole["map50_95"], stored["map50_95"], abs_tol=1e-6) else None
