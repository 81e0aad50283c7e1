"""Fills a study's rows from its finished trials. Nothing else runs meanwhile, so timings are undisturbed."""

import hashlib
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

from tqdm import tqdm

from components.data.cache import decode_dataset
from components.hardware import best_device
from components.lighting import Condition
from components.studies import measuring
from components.studies.image_quality import darkened_pairs, enhancer_quality, read_pairs
from components.studies.results import RowResult
from components.studies.study import Study
from components.training.checkpoints import load_checkpoint
from components.training.job import TrainingJob, initial_detector
from models.weights import TrainedModel
from pipeline.code_hash import code_hash
from pipeline.studies.planning import Cell
from pipeline.training.results import trained_model
from pipeline.tuning.trial import Trial
from pipeline.workspace import Workspace

Figures = dict[str, float]
_SIZES = {"parameters", "all_parameters", "gflops", "size_mb"}


def _model(trial: Trial) -> TrainedModel:
    checkpoint = load_checkpoint(trial.run.store)
    assert checkpoint is not None
    return trained_model(trial.run, checkpoint, trial.plan.data.train)


def _remembered(trial: Trial, what: object, measure: Callable[[], Figures]) -> Figures:
    """Kept with the run, for every table that asks again."""
    key = repr([what, trial.run.key, code_hash("components.studies.measuring")])
    name = f"figures-{hashlib.sha256(key.encode()).hexdigest()[:12]}.json"
    if (figures := trial.run.store.read_json(name)) is None:
        trial.run.store.write_json(name, figures := measure())
    return figures


def _origin(trial: Trial) -> dict[str, Any]:
    return {"seed": trial.recipe.seed, "init": trial.recipe.init or "scratch"}


def _figures(workspace: Workspace, study: Study, cell: Cell, is_first: bool) -> dict[str, Any]:
    trial, test, model = cell.trial, cell.trial.plan.data.test, cache(partial(_model, cell.trial))

    def accuracy(condition: Condition) -> Figures:
        folder = workspace.decoded
        return _remembered(
            trial, (test.fingerprint, condition), lambda: measuring.accuracy(model(), test, condition, folder)
        )

    figures: dict[str, Any] = _origin(trial) | {"run": trial.run.request.name} | accuracy(cell.row.condition)
    if "kept" in study.columns:
        unchanged = accuracy(Condition())["map50"]
        figures["kept"] = 100 * figures["map50"] / unchanged if unchanged else None
    figures |= {f"val_{metric}": 100 * (trial.score(metric) or 0) for metric in ("map50", "map50_95")}
    if is_first and _SIZES & set(study.columns):
        figures |= _remembered(trial, "size", lambda: measuring.size(model()))
    return figures


def score_detectors(
    workspace: Workspace, study: Study, cells: list[Cell], rows: dict[str, RowResult], timed_images: int
) -> list[str]:
    """Returns notes for the table."""
    notes = {}
    for cell in tqdm(cells, "scoring", unit="run", disable=None, leave=False):
        result, trial = rows[cell.row.label], cell.trial
        if trial.state != "finished":
            result.source = result.source if result.runs else "failed"
            notes[trial.label] = f"{trial.label} failed and is left out. {trial.error}"
            continue
        figures = _figures(workspace, study, cell, is_first=not result.runs)
        if "fps" in study.columns and not result.runs:
            figures["fps"], provider = measuring.speed(_model(trial), trial.plan.data.val, timed_images)
            notes["fps"] = (
                f"Our FPS are of one image at a time in ONNX Runtime ({provider}), resizing and NMS included."
            )
        result.source = "trained"
        result.runs.append(figures)
    return list(notes.values())


def score_enhancers(
    workspace: Workspace, cells: list[Cell], rows: dict[str, RowResult], files: list[tuple[Path, Path]] | None
) -> None:
    """Each enhancer is fitted exactly as training fits it, and no detector is trained."""
    folder, device = workspace.decoded, best_device()
    for row, trial in tqdm(cells, "fitting enhancers", unit="run", disable=None, leave=False):
        plan, recipe = trial.plan, trial.recipe
        job = TrainingJob(
            plan.request.architecture, recipe, plan.data.train, plan.data.val, folder, device, init=plan.init
        )
        detector = initial_detector(job, decode_dataset(job.train, recipe.image_size, folder), fit=True)
        pairs = (
            read_pairs(files) if files else darkened_pairs(decode_dataset(plan.data.test, recipe.image_size, folder))
        )
        rows[row.label].source = "trained"
        rows[row.label].runs.append(_origin(trial) | enhancer_quality(detector.enhancer, pairs, device))
