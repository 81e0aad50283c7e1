"""The report's charts. Scores are drawn in percent."""

import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from components.evaluation.metric_names import METRIC_NAMES
from components.report.charts import Chart, Point, Series, round_ticks
from components.report.contents import Model

PAPER = "Dark-YOLO paper, on ExDark"
# mAP50 in percent, from its Tables 4 and 5.
PAPER_MAP50 = {
    "gamma": {0.5: 72.6, 1.0: 71.3, 1.5: 58.8, 2.0: 39.1},
    "contrast": {0.4: 34.6, 0.6: 47.6, 0.8: 60.8, 1.0: 71.3},
}
_AXIS_TITLES = {"gamma": "gamma (higher is darker)", "contrast": "contrast (lower is darker)"}
_LOSSES = {"loss_box": "Box loss", "loss_class": "Class loss", "loss_dfl": "Distribution focal loss"}
_THIRD, _QUARTER = (368, 230), (270, 210)


class Sweep(NamedTuple):
    """One lighting treatment: its chart, and the same figures as rows of a table."""

    chart: Chart
    values: list[float]
    rows: list[tuple[Series, list[float | None]]]


def _lines(models: list[Model], points: Callable[[Model], Iterable[Point]]) -> list[Series]:
    return [
        Series(model.name, f"model-{position}", [(x, y) for x, y in points(model) if math.isfinite(y)])
        for position, model in enumerate(models)
    ]


def _by_epoch(models: list[Model], column: str, factor: float) -> list[Series]:
    return _lines(
        models, lambda model: ((row["epoch"], factor * row[column]) for row in model.history if column in row)
    )


def learning_curves(models: list[Model]) -> tuple[list[Chart], list[Chart]]:
    """The validation charts and the loss charts."""
    epochs = round_ticks(max(len(model.history) for model in models), least_step=1)
    scores = [
        Chart(f"Validation {name}", "epoch", f"{name}, %", _by_epoch(models, f"val_{key}", 100), epochs, marked=True)
        for key, name in METRIC_NAMES.items()
    ]
    short = epochs[-1] <= 10
    losses = [
        Chart(name, "epoch", "loss", _by_epoch(models, key, 1), epochs, _THIRD, marked=short)
        for key, name in _LOSSES.items()
    ]
    return scores, losses


def precision_recall(models: list[Model], label: int | None = None) -> Chart:
    """Of one class that has objects, or the mean over classes."""

    def points(model: Model) -> list[Point]:
        curves = model.results["test"]["precision_recall"]
        precision = curves["mean"] if label is None else curves["classes"][label]
        return [(100 * x, 100 * y) for x, y in zip(curves["recall"], precision, strict=True)]

    chart = "recall, %", "precision, %", _lines(models, points), round_ticks(100)
    if label is None:
        return Chart("Mean over classes, on test", *chart, y_top=100)
    part = models[0].results["test"]["classes"][label]
    return Chart(f"{part['name']} ({part['objects']:,})", *chart, _QUARTER, y_top=100)


def confidence_curve(models: list[Model]) -> Chart:
    def points(model: Model) -> list[Point]:
        curve = model.results["val"]["confidence_curve"]
        return [(x, 100 * y) for x, y in zip(curve["confidence"], curve["f1"], strict=True)]

    return Chart("F1 by confidence, on validation", "confidence", "F1, %", _lines(models, points), round_ticks(1))


def lighting_sweep(models: list[Model], kind: str) -> Sweep:
    series = _lines(
        models, lambda model: ((at["value"], 100 * at["map50"]) for at in model.results["conditions"][kind])
    )
    series.append(Series(PAPER, "paper", list(PAPER_MAP50[kind].items())))
    values = sorted({x for each in series for x, _ in each.points})
    ticks = values if len(values) <= 8 else round_ticks(values[-1])
    chart = Chart(kind.capitalize(), _AXIS_TITLES[kind], "test mAP50, %", series, ticks, marked=True)
    return Sweep(chart, values, [(each, [dict(each.points).get(value) for value in values]) for each in series])


def _cost_point(position: int, model: Model, metric: str) -> Series:
    test: dict[str, Any] = model.results["test"]
    low, high = test["intervals"][metric]
    point = model.results["cost"]["latency_ms"], 100 * test[metric]
    return Series(model.name, f"model-{position}", [point], (100 * low, 100 * high))


def accuracy_against_latency(models: list[Model]) -> list[Chart]:
    ticks = round_ticks(1.25 * max(model.results["cost"]["latency_ms"] for model in models))
    points = {metric: [_cost_point(*each, metric) for each in enumerate(models)] for metric in METRIC_NAMES}
    return [
        Chart(f"Test {name}", "latency, ms an image", f"{name}, %", points[metric], ticks, marked=True)
        for metric, name in METRIC_NAMES.items()
    ]
