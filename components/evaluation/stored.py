"""The files of an evaluation that later steps read back."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from components.errors import UserError
from components.evaluation.detections import Detections

FORMAT_VERSION = 1
RESULTS = "results.json"


def _check_version(path: Path, version: object) -> None:
    if version != FORMAT_VERSION:
        raise UserError(
            f"{path} has format version {version}, and this release reads {FORMAT_VERSION}. "
            "Run `lowlight evaluate` again."
        )


def detections_path(folder: Path, subset: str) -> Path:
    return folder / f"{subset}_detections.npz"


def write_detections(path: Path, detections: Detections) -> None:
    np.savez(path, allow_pickle=False, format_version=FORMAT_VERSION, **vars(detections))


def read_detections(path: Path) -> Detections:
    with np.load(path) as stored:
        columns = dict(stored)
    _check_version(path, columns.pop("format_version", None))
    return Detections(**columns)


def read_results(folder: Path) -> dict[str, Any]:
    results = json.loads((folder / RESULTS).read_bytes())
    _check_version(folder / RESULTS, results.get("format_version"))
    return results
