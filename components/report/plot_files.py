"""The tables behind `dvc plots`. dvc.yaml cannot name a file for each model, so each plot has a folder of them."""

import csv
import shutil
from pathlib import Path

from components.evaluation.metric_names import METRIC_NAMES
from components.report.contents import Model

CURVES = ("precision_recall", "gamma", "contrast")


def write_plot_files(folder: Path, models: list[Model], evaluations: list[Path]) -> None:
    with (folder / "models.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["model", *(f"test_{metric}" for metric in METRIC_NAMES), "latency_ms"])
        for model in models:
            scores = [round(model.results["test"][metric], 5) for metric in METRIC_NAMES]
            writer.writerow([model.name, *scores, model.results["cost"]["latency_ms"]])
    for curve in CURVES:
        (folder / curve).mkdir()
        for model, evaluation in zip(models, evaluations, strict=True):
            shutil.copyfile(evaluation / f"{curve}.csv", folder / curve / f"{model.name}.csv")
