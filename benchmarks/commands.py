"""Every command that needs no server, on two generated datasets that are unlike ExDark."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from benchmarks.processes import Measured, lowlight, measure, print_table

_WIDTH, _HEIGHT, _DETECTIONS_EACH = 640, 360, 100
_PARAMS = """
data: {source: ../images, split: "2:1:1"}
models: [goi-yolo, yolov8n]
train: {epochs: 1, image_size: 96, enhancer_steps: 10}
study: {seeds: 1}
"""
_STEPS = [
    "--help",
    "summary dark-yolo",
    "inspect ../images",
    "download",
    "split",
    "augment",
    "train goi-yolo",
    "train yolov8n --in-process",
    "train",  # with nothing left to do
    "evaluate",
    "register goi-yolo",
    "register yolov8n",
    "report",
    "compare",
    "promote 2 --force --reason timing",
    "rollback",
    "export goi-yolo --output ../model.onnx",
    "predict goi-yolo ../images/0.jpg",
    "predict models:/images@champion ../images/0.jpg",
    "predict goi-yolo ../images --json ../boxes.json",
    "score ../images/annotations.json ../detections.json",
]
_SMALL_ONLY = ["tune groups", "study dark-gamma"]  # on more data, they would only time training again


class Size(NamedTuple):
    images: int
    classes: int
    boxes_each: int


SIZES = {"small": Size(100, 3, 2), "large": Size(6000, 80, 20)}


def _boxes(rng: np.random.Generator, position: int, count: int, classes: int) -> list[dict[str, Any]]:
    sides = rng.integers(20, 160, (count, 2))
    rows = np.hstack([rng.integers((_WIDTH, _HEIGHT) - sides), sides]).tolist()
    labels = rng.integers(classes, size=count).tolist()
    return [{"image_id": position, "category_id": label, "bbox": row} for label, row in zip(labels, rows, strict=True)]


def _write_input(folder: Path, size: Size) -> None:
    """Rectangles in their class's colour on dark blotches, as a COCO folder; and detections at random."""
    colours = np.random.default_rng(0).integers(40, 256, (size.classes, 3)).tolist()
    (folder / "images").mkdir(parents=True)

    def draw(position: int) -> list[dict[str, Any]]:
        rng = np.random.default_rng([1, position])
        image = cv2.resize(rng.integers(60, size=(36, 64, 3), dtype=np.uint8), (_WIDTH, _HEIGHT))
        for box in (boxes := _boxes(rng, position, size.boxes_each, size.classes)):
            cv2.rectangle(image, box["bbox"], colours[box["category_id"]], 6)
        cv2.imwrite(str(folder / "images" / f"{position}.jpg"), image)
        return boxes

    with ThreadPoolExecutor() as pool:
        boxes = [box for drawn in pool.map(draw, range(size.images)) for box in drawn]
    truth = {
        "images": [
            {"id": at, "file_name": f"{at}.jpg", "width": _WIDTH, "height": _HEIGHT} for at in range(size.images)
        ],
        "annotations": [box | {"id": at} for at, box in enumerate(boxes, 1)],
        "categories": [{"id": at, "name": f"class {at}"} for at in range(size.classes)],
    }
    (folder / "images" / "annotations.json").write_text(json.dumps(truth))
    rng = np.random.default_rng(2)
    found = (box for at in range(size.images) for box in _boxes(rng, at, _DETECTIONS_EACH, size.classes))
    (folder / "detections.json").write_text(json.dumps([box | {"score": rng.random()} for box in found]))


def _time_commands(folder: Path, steps: list[str]) -> dict[str, Measured]:
    workspace = folder / "workspace"
    times = {"init": lowlight(folder, "init", workspace)}
    (workspace / "params.yaml").write_text(_PARAMS)
    return times | {step: lowlight(workspace, *step.split()) for step in steps}


def _cell(run: Measured | None) -> str:
    return f"{run.seconds:.1f} s, {run.peak_gb:.1f} GB" if run else ""


def commands(scratch: Path) -> None:
    columns = {}
    for name in SIZES:
        # In another process, because a child's peak memory starts from its parent's.
        measure([sys.executable, "-m", __name__, name], scratch)
        columns[name] = _time_commands(scratch / name, _STEPS + _SMALL_ONLY * (name == "small"))
    rows = [[f"`{step}`", *(_cell(column.get(step)) for column in columns.values())] for step in columns["small"]]
    header = ["{:,} images, {} classes, {} boxes each".format(*size) for size in SIZES.values()]
    print_table("Commands", ["", *header], rows)


if __name__ == "__main__":
    _write_input(Path(sys.argv[1]), SIZES[sys.argv[1]])
