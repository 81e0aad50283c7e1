"""What each worker runs, under Ray or in this process."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch

from components.data.shards import open_shards
from components.data.split_file import read_split
from components.training.config import TrainConfig
from components.training.job import TrainingJob
from components.training.loop import train
from components.training.progress import EpochRecord
from components.training.recipe import Recipe
from components.training.store import RunStore
from models.architecture import Architecture


@dataclass(frozen=True)
class WorkOrder:
    """Small, and with absolute paths only, because it travels to processes in other folders."""

    architecture: Architecture
    recipe: Recipe
    config: TrainConfig
    shards: Path
    split: Path
    cache_folder: Path
    store_address: str


def work(order: WorkOrder, device: torch.device, after_epoch: Callable[[EpochRecord], None] = lambda _: None) -> None:
    dataset, split = open_shards(order.shards), read_split(order.split)
    job = TrainingJob(
        order.architecture,
        order.recipe,
        dataset.select(split["train"]),
        dataset.select(split["val"]),
        order.cache_folder,
        device,
        order.config.compile,
        order.config.deterministic,
    )
    train(job, RunStore(order.store_address), after_epoch)
