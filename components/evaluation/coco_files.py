"""Scores a COCO results file against a COCO annotation file, whatever made them."""

import json
import logging
from pathlib import Path
from typing import Any

import numpy as np
from hotcoco import COCO, COCOeval
from numpy.typing import NDArray

from components.errors import UserError

log = logging.getLogger(__name__)

MAX_FILE_BYTES = 10**9
_SIZES = ("small", "medium", "large")


def _load(path: Path) -> Any:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise UserError(f"{path} is past the limit of {MAX_FILE_BYTES // 10**9} GB for a COCO file")
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not JSON: {error}") from error


def _field(entry: Any, key: str, where: str) -> Any:
    if not isinstance(entry, dict) or entry.get(key) is None:
        raise UserError(f'{where} has no "{key}"')
    return entry[key]


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 1e15


def _number(entry: Any, key: str, where: str) -> float:
    if not _is_number(value := _field(entry, key, where)):
        raise UserError(f'{where}: "{key}" must be a finite number, not {value!r:.60}')
    return value


def _id(entry: Any, key: str, where: str) -> str:
    """The id as text, so that 7, 7.0 and "7" are one."""
    value = _field(entry, key, where)
    if type(value) not in (int, float, str):
        raise UserError(f'{where}: "{key}" must be a number or a string, not {value!r:.60}')
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _box_xywh(entry: Any, where: str) -> list[float]:
    box = _field(entry, "bbox", where)
    if not (isinstance(box, list) and len(box) == 4 and all(map(_is_number, box)) and min(box[2:]) >= 0):
        raise UserError(f'{where}: "bbox" must be numbers [x, y, width, height], with no negative side: {box!r:.80}')
    return box


def _numbered(entries: list[Any], where: str) -> dict[str, int]:
    """Each id's rank from 1. The order is pycocotools', since it breaks ties of scores."""
    ids: dict[str, Any] = {}
    for number, entry in enumerate(entries, 1):
        if (text := _id(entry, "id", f"{where} {number}")) in ids:
            raise UserError(f"{where} {number} repeats the id {text}")
        ids[text] = entry["id"]
    ranked = sorted(ids, key=lambda text: (isinstance(ids[text], str), ids[text]))
    return {text: rank for rank, text in enumerate(ranked, 1)}


def _known(entry: Any, key: str, ranks: dict[str, int], where: str) -> int:
    if (text := _id(entry, key, where)) not in ranks:
        examples = ", ".join(list(ranks)[:3])
        raise UserError(f'{where}: "{key}" {text:.60} is not in the truth, whose ids begin {examples}')
    return ranks[text]


def _read_truth(path: Path) -> tuple[COCO, dict[str, int], dict[str, int], list[dict[str, Any]]]:
    """The truth under new ids, the new id of each image and category, and each category's own id and name."""
    content = _load(path)
    for key in ("images", "categories", "annotations"):
        if not isinstance(content, dict) or not isinstance(content.get(key), list):
            raise UserError(f'{path} is not a COCO annotation file: it has no "{key}" list. The truth comes first.')
    images = _numbered(content["images"], f"{path}: image")
    categories = _numbered(content["categories"], f"{path}: category")
    rows = []
    for number, entry in enumerate(content["annotations"], 1):
        where = f"{path}: annotation {number}"
        box = _box_xywh(entry, where)
        area = box[2] * box[3] if entry.get("area") is None else _number(entry, "area", where)
        if (crowd := entry.get("iscrowd") or 0) not in (0, 1):
            raise UserError(f'{where}: "iscrowd" must be 0 or 1, not {crowd!r:.60}')
        ids = _known(entry, "image_id", images, where), _known(entry, "category_id", categories, where)
        rows.append([*ids, *box, area, crowd])
    table = np.array(rows, np.float64).reshape(-1, 8)
    if table[:, 7].all():
        raise UserError(f"{path} has no labelled objects, so there is nothing to score against")
    ranked = sorted(content["categories"], key=lambda entry: categories[_id(entry, "id", "")])
    truth = COCO.from_arrays(
        [{"id": rank} for rank in images.values()],
        [{"id": rank, "name": str(rank)} for rank in categories.values()],
        table[:, 0].astype(np.int64),
        table[:, 1].astype(np.int64),
        table[:, 2:6],
        area=table[:, 6],
        iscrowd=table[:, 7] > 0,
    )
    return truth, images, categories, [{"id": entry["id"], "name": str(entry.get("name") or "")} for entry in ranked]


def _read_results(path: Path, images: dict[str, int], categories: dict[str, int]) -> NDArray[np.float64]:
    """Rows of image, x, y, width, height, score and category."""
    content = _load(path)
    entries = content.get("annotations") if isinstance(content, dict) else content
    if not isinstance(entries, list):
        raise UserError(f"{path} is not a COCO results file, which is a list of image_id, category_id, bbox and score")
    rows = []
    for number, entry in enumerate(entries, 1):
        where = f"{path}: detection {number}"
        row = [_known(entry, "image_id", images, where), *_box_xywh(entry, where), _number(entry, "score", where)]
        # A detector may know more classes than the truth, but an unknown 0 means that it counts from another start.
        if (category := _id(entry, "category_id", where)) in categories or category == "0":
            rows.append([*row, _known(entry, "category_id", categories, where)])
    if entries and not rows:
        _known(entries[0], "category_id", categories, f"{path}: detection 1")
    if len(rows) < len(entries):
        log.warning("Left out %d detections of categories that the truth does not have.", len(entries) - len(rows))
    return np.array(rows, np.float64).reshape(-1, 7)


def _mean(values: NDArray[np.float64]) -> float | None:
    return float(values[values >= 0].mean()) if (values >= 0).any() else None


def score_files(truth_path: Path, results_path: Path) -> dict[str, Any]:
    """COCO's twelve figures and each class's AP. A figure with no objects behind it is None."""
    truth, images, categories, classes = _read_truth(truth_path)
    evaluation = COCOeval(truth, truth.load_res(_read_results(results_path, images, categories)), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    assert evaluation.eval is not None
    # [IoU threshold, recall, class, size] and [IoU threshold, class, size, most detections]
    precision, recall = np.asarray(evaluation.eval["precision"])[..., -1], np.asarray(evaluation.eval["recall"])
    return {
        "map50_95": _mean(precision[..., 0]),
        "map50": _mean(precision[0, ..., 0]),
        "map75": _mean(precision[5, ..., 0]),
        **{f"map_{name}": _mean(precision[..., size]) for size, name in enumerate(_SIZES, 1)},
        **{f"recall_{most}": _mean(recall[..., 0, column]) for column, most in enumerate((1, 10, 100))},
        **{f"recall_{name}": _mean(recall[..., size, -1]) for size, name in enumerate(_SIZES, 1)},
        "classes": [
            entry | {"map50": _mean(precision[0, :, label, 0]), "map50_95": _mean(precision[:, :, label, 0])}
            for label, entry in enumerate(classes)
        ],
    }


def describe_scores(scores: dict[str, Any]) -> str:
    def cell(value: float | None) -> str:
        return f"{'-':>9}" if value is None else f"{value:9.4f}"

    lines = [f"{key:14}{cell(value)}" for key, value in scores.items() if key != "classes"]
    lines += ["", f"{'map50':>9}{'map50_95':>9}  class"]
    lines += [f"{cell(row['map50'])}{cell(row['map50_95'])}  {row['name'] or row['id']}" for row in scores["classes"]]
    return "\n".join(lines)
