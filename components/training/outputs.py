"""What a finished run leaves beside its weights: the history as a table and as learning curves."""

import csv
from dataclasses import asdict, fields
from pathlib import Path

from components.files import replacing
from components.training.progress import EpochRecord


def write_history(path: Path, history: list[EpochRecord]) -> None:
    with replacing(path) as scratch, scratch.open("w", newline="") as file:
        writer = csv.DictWriter(file, [column.name for column in fields(EpochRecord)])
        writer.writeheader()
        for record in history:
            writer.writerow({name: "" if value is None else f"{value:.6g}" for name, value in asdict(record).items()})


def plot_history(path: Path, history: list[EpochRecord], title: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 3.4), layout="constrained")
    figure.suptitle(title, parse_math=False)
    panels = {
        "Training loss": {"box": "loss_box", "class": "loss_class", "DFL": "loss_dfl"},
        "Validation": {"mAP50": "val_map50", "mAP50-95": "val_map50_95"},
        "Learning rate": {"at the epoch's end": "learning_rate"},
    }
    for axes, (heading, lines) in zip(figure.subplots(1, 3), panels.items(), strict=True):
        for label, column in lines.items():
            points = [(record.epoch, value) for record in history if (value := getattr(record, column)) is not None]
            axes.plot(*zip(*points, strict=True), marker=".", label=label)
        axes.set(title=heading, xlabel="epoch", ylim=(0, None))
        axes.locator_params(axis="x", integer=True)
        axes.grid(alpha=0.3)
        axes.legend()
    with replacing(path) as scratch:
        figure.savefig(scratch, dpi=110)
