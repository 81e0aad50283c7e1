"""Training beside the peer: images a second, and accuracy for the time spent."""

import statistics
from itertools import pairwise

from benchmarks.inputs import Inputs
from benchmarks.processes import Measured, Sides, print_table, ratio, spread

PAPERS = ("dark-yolo", "goi-yolo")


def _epoch_seconds(run: Measured) -> list[float]:
    """Of every epoch but the first, which holds compiling and warming up."""
    return [end - start for start, end in pairwise(run.result["epoch_ends"])]


def _start_up(run: Measured) -> list[str]:
    first_step, first_epoch = run.result["first_step"], run.result["epoch_ends"][0]
    extra = first_epoch - first_step - statistics.median(_epoch_seconds(run))
    return [f"{first_step - run.started:.0f}", f"{max(extra, 0):.0f}", f"{run.peak_gb:.1f}"]


def throughput(sides: Sides, inputs: Inputs, size: int, batch: int, epochs: int, compiled: bool) -> dict[str, Measured]:
    """Whole epochs, with data loading, validation and the checkpoint."""
    count = len(inputs.dataset("train").samples)
    theirs = {"data": inputs.peer_data, "imgsz": size, "batch": batch, "epochs": epochs, "close_mosaic": 0}
    ours = {"data": inputs.folder, "image_size": size, "batch_size": batch, "epochs": epochs, "mosaic_off_epochs": 0}
    ours["enhancer_steps"] = 0  # fitting SCI is done once, and would hide the start-up that the models share
    runs = {
        "peer, defaults": sides.peer("train", best=False, score=False, **theirs),
        "peer, best": sides.peer("train", best=True, score=False, **theirs),
    }
    for model in ("yolov8n", *PAPERS):
        runs[model] = sides.ours("train", model=model, recipe="paper", compile=compiled, score=False, **ours)

    speeds = {name: [count / seconds for seconds in _epoch_seconds(run)] for name, run in runs.items()}
    steps = {model: runs[model].result["step_speeds"][1:] for model in ("yolov8n", *PAPERS)}
    rows = [
        [
            name,
            spread(speeds[name]),
            ratio(speeds[name], speeds["peer, best"]) if name != "peer, best" else "1",
            ratio(steps["yolov8n"], steps[name]) if name in PAPERS else "",
            *_start_up(run),
        ]
        for name, run in runs.items()
    ]
    header = [
        "",
        "Images a second",
        "× the peer's best",
        "Step time × YOLOv8n's",
        "Start-up, s",
        "Warm-up, s",
        "Peak GB",
    ]
    print_table(f"Training at {size} px, batch {batch}, {count} images, {epochs - 1} timed epochs", header, rows)
    return runs


def _row(name: str, run: Measured, map50: float) -> list[str]:
    return [name, f"{run.result['epoch_ends'][-1] - run.started:.0f}", f"{100 * map50:.1f}", f"{run.peak_gb:.1f}"]


def accuracy(sides: Sides, inputs: Inputs, fast_epochs: list[int]) -> None:
    """From scratch at 160 px. Times run from the start of the process to the end of the last epoch."""
    theirs = {"data": inputs.peer_data, "imgsz": 160, "batch": 16, "epochs": 20, "close_mosaic": 2}
    peer = sides.peer("train", best=True, score=True, **theirs)
    rows = [_row("peer, best, 20 epochs", peer, inputs.score_peer(peer.result["detections"]))]
    for epochs in fast_epochs:
        run = sides.ours("train", data=inputs.folder, model="yolov8n", image_size=160, epochs=epochs, score=True)
        rows.append(_row(f"fast recipe, {epochs} epochs", run, run.result["map50"]))
    print_table("YOLOv8n from scratch at 160 px", ["", "Seconds", "Test mAP50, %", "Peak GB"], rows)


def full_run(sides: Sides, inputs: Inputs, model: str, recipe: str) -> None:
    """Every other setting is `auto`."""
    run = sides.ours("train", data=inputs.folder, model=model, recipe=recipe, score=True)
    row = _row(f"{model}, {recipe} recipe, {len(run.result['epoch_ends'])} epochs", run, run.result["map50"])
    print_table("A full run", ["", "Seconds", "Test mAP50, %", "Peak GB"], [row])
