"""A sheet of images, each with its truth beside what was detected."""

from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from components.data.dataset import Dataset
from components.evaluation.detections import Detections
from components.serving.drawing import draw_boxes, draw_caption
from components.serving.runtime import fitted_size

_ROWS, _PAIRS_IN_A_ROW, _CELL, _GAP, _MOST_BOXES = 4, 2, 400, 4, 30


def _pair(dataset: Dataset, position: int, detections: Detections) -> list[NDArray[np.uint8]]:
    sample = dataset.samples[position]
    size = fitted_size(sample.width, sample.height, _CELL)
    picture = np.asarray(cv2.resize(dataset.image(sample), size, interpolation=cv2.INTER_AREA), np.uint8)
    scale, found = _CELL / max(sample.width, sample.height), detections[detections.image == position][:_MOST_BOXES]
    names = [dataset.classes[label] for label in sample.labels]
    captions = [f"{dataset.classes[label]} {score:.2f}" for label, score in zip(found.label, found.score, strict=True)]
    views = {
        "truth": draw_boxes(picture, sample.boxes_xyxy * scale, names, sample.labels),
        "detected": draw_boxes(picture, found.boxes_xyxy * scale, captions, found.label),
    }
    for title, view in views.items():
        draw_caption(view, title, _CELL, len(view), 12, (255, 255, 255))
    return list(views.values())


def write_examples(path: Path, dataset: Dataset, detections: Detections) -> None:
    """The images are evenly spaced through the dataset, so every model's sheet shows the same ones."""
    positions = np.unique(np.linspace(0, len(dataset.samples) - 1, _ROWS * _PAIRS_IN_A_ROW).astype(int))
    strips = []
    for first in range(0, len(positions), _PAIRS_IN_A_ROW):
        views = [view for at in positions[first : first + _PAIRS_IN_A_ROW] for view in _pair(dataset, at, detections)]
        strip = np.full((max(map(len, views)) + _GAP, 2 * _PAIRS_IN_A_ROW * (_CELL + _GAP), 3), 48, np.uint8)
        for column, view in enumerate(views):
            strip[: len(view), column * (_CELL + _GAP) :][:, : view.shape[1]] = view
        strips.append(strip)
    path.write_bytes(cv2.imencode(".png", np.vstack(strips)[..., ::-1])[1].tobytes())
