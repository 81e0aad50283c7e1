"""A tiny workspace for searches and studies, and trainings that are only pretended."""

import shutil
from pathlib import Path

import torch

from components.data.shards import write_shards
from components.data.split_file import write_split
from components.training.checkpoints import Checkpoint, save_checkpoint
from components.training.progress import EpochRecord, Progress
from pipeline.params import load_params
from pipeline.training.plans import open_data
from pipeline.training.runs import checked_progress
from pipeline.tuning.search import PlannedSearch
from pipeline.workspace import Workspace
from tests.training_support import rectangles

SHIPPED = Path(__file__).parents[1] / "params.yaml"
SMALL = ["train.epochs=2", "train.image_size=64", "train.batch_size=8", "train.enhancer_steps=2"]
SMALL += ["train.validate_every=1"]


def small_workspace(folder):
    """16 images to train on, 2 to validate and 2 to test."""
    workspace, dataset = Workspace(folder), rectangles(20)
    names = [sample.name for sample in dataset.samples]
    write_shards(dataset, workspace.shards)
    write_split(workspace.split, {"train": names[:16], "val": names[16:18], "test": names[18:]})
    shutil.copy(SHIPPED, workspace.params)
    return workspace


def small_params(workspace, *overrides):
    return load_params(workspace.params, [*SMALL, *overrides])


def planned(workspace, search, *overrides):
    """A search by name, or one that is declared here."""
    if search.startswith("{"):
        search, overrides = "mine", (f"tune.searches.mine={search}", *overrides)
    return PlannedSearch(workspace, small_params(workspace, *overrides), search, open_data(workspace, "8:1:1"), 0)


def pretend(workspace, trial, scores, tensors=None):
    """Leave the checkpoint of a training whose epochs had these validation scores."""
    trial.open(workspace.runs)
    progress = Progress(finished=len(scores) == trial.recipe.epochs)
    for epoch, score in enumerate(scores, 1):
        progress.add(EpochRecord(epoch, 1, 1, 1, 0.1, score, score, 1, 1))
    kept = {f"kept/{name}": tensor.contiguous() for name, tensor in (tensors or {"x": torch.ones(1)}).items()}
    save_checkpoint(trial.run.store, Checkpoint(progress, kept))
    checked_progress(trial.run.store)
