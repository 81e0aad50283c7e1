"""What a finished run yields: a model, and the files that describe it."""

from pathlib import Path

from components.data.dataset import Dataset
from components.files import replacing, write_json
from components.training.checkpoints import Checkpoint
from components.training.outputs import plot_history, write_history
from models.weights import TrainedModel, save_weights
from pipeline.training.runs import Run
from pipeline.workspace import ModelFiles


def trained_model(run: Run, final: Checkpoint, train: Dataset) -> TrainedModel:
    return final.model(run.request.model, run.request.architecture, train, run.recipe.image_size)


def write_outputs(files: ModelFiles, run: Run, final: Checkpoint, train: Dataset, run_id: str) -> tuple[Path, ...]:
    """Returns the files that belong with the MLflow run."""
    request, progress = run.request, final.progress
    with replacing(files.weights) as scratch:
        save_weights(scratch, trained_model(run, final, train))
    write_history(files.history, progress.history)
    plot_history(files.curves, progress.history, f"{request.model} on {train.name}")
    summary = {"format_version": 1, "run_id": run_id, "identity": request.identity, "model": request.model}
    summary |= {"dataset": train.name, "data_hash": request.data_hash, "best_epoch": progress.best_epoch}
    write_json(files.run, summary | {"settings": run.settings})
    return files.weights, files.history, files.curves
