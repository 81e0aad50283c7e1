"""An evaluation's results as CSV files, which `dvc plots` can draw, and as its headline."""

import csv
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from components.evaluation.bootstrap import METRICS
from components.evaluation.operating_point import RATES
from components.evaluation.slices import Slice

SCORED_SUBSETS = ("val", "test")
_COSTS = ("parameters", "gflops", "enhancer_parameters", "enhancer_gflops", "size_mb", "latency_ms", "fps")
_SLICE_COLUMNS = ("name", "images", "objects", *METRICS, *RATES)


def headline(results: dict[str, Any]) -> dict[str, Any]:
    """The content of metrics.json."""
    return {
        "format_version": results["format_version"],
        **{subset: {key: results[subset][key] for key in METRICS + RATES} for subset in SCORED_SUBSETS},
        "confidence": results["confidence"],
        "cost": {key: results["cost"][key] for key in _COSTS},
    }


def slice_groups(summary: dict[str, Any]) -> list[tuple[str, list[Slice]]]:
    """Each way of slicing a subset, with its name. A user's attribute may itself be called class or size."""
    own = {"class": summary["classes"], "size": summary["sizes"]}
    attributes = [(f"image {key}" if key in own else key, slices) for key, slices in summary["attributes"].items()]
    return [*own.items(), *attributes]


def spreadsheet_cell(value: Any) -> Any:
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"  # or a spreadsheet would run it as a formula
    return round(value, 5) if isinstance(value, float) else value


def _write(path: Path, columns: Iterable[str], rows: Iterable[Iterable[Any]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([columns, *(map(spreadsheet_cell, row) for row in rows)])


def write_tables(folder: Path, results: dict[str, Any]) -> None:
    curve, rates = results["test"]["precision_recall"], results["val"]["confidence_curve"]
    _write(folder / "precision_recall.csv", ("recall", "precision"), zip(curve["recall"], curve["mean"], strict=True))
    _write(folder / "confidence.csv", rates, zip(*rates.values(), strict=True))
    for kind, points in results["conditions"].items():
        _write(folder / f"{kind}.csv", (kind, *METRICS), (point.values() for point in points))
    classes = (map(part.get, _SLICE_COLUMNS) for part in results["test"]["classes"] if part["objects"])
    _write(folder / "classes.csv", _SLICE_COLUMNS, classes)
    slices = (
        (subset, by, *map(part.get, _SLICE_COLUMNS))
        for subset in SCORED_SUBSETS
        for by, group in slice_groups(results[subset])
        for part in group
    )
    _write(folder / "slices.csv", ("subset", "by", *_SLICE_COLUMNS), slices)
