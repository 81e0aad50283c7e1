"""Starts a detector from one of our weights files, or from a YOLOv8 checkpoint."""

import zipfile
from collections.abc import Sequence
from pathlib import Path

from components.errors import UserError
from models.detector import Detector
from models.foreign_checkpoint import read_yolov8_checkpoint
from models.transfer import Donor, Taken, carry_over
from models.weights import WeightsError, load_weights


def read_donor(path: Path) -> Donor:
    try:
        if zipfile.is_zipfile(path):
            return read_yolov8_checkpoint(path)
        model = load_weights(path)
    except WeightsError as error:
        raise UserError(f"train.init: {error}") from error
    return Donor(model.detector.state_dict(), model.classes)


def start_from(path: Path, detector: Detector, classes: Sequence[str]) -> Taken:
    taken = carry_over(read_donor(path), detector, classes)
    if "backbone.stem" not in taken.layers:
        raise UserError(
            f"train.init: the backbone in {path} does not fit this model. Both must be of one scale, n or s."
        )
    return taken
