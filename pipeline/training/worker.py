"""What each worker runs, under Ray or in this process."""

import errno
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import torch

from components.data.shards import open_shards
from components.data.split_file import read_split
from components.errors import UserError
from components.training.config import TrainConfig
from components.training.job import TrainingJob
from components.training.loop import train
from components.training.progress import EpochRecord
from components.training.recipe import Recipe
from components.training.store import RunStore
from models.architecture import Architecture

AfterEpoch = Callable[[EpochRecord], None]


class StopEarly(Exception):
    """Raised by `after_epoch`, on every worker, to leave the run at that epoch's checkpoint."""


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
    init: Path | None


def work(order: WorkOrder, device: torch.device, after_epoch: AfterEpoch = lambda _: None) -> None:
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
        order.init,
    )
    with suppress(StopEarly):
        train(job, RunStore(order.store_address), after_epoch)


def prepare_ray_process(home: Path, threads: int) -> None:
    os.environ["HOME"] = str(home)  # Ray's is a scratch folder, without the user's credentials or caches
    torch.set_num_threads(threads)


def hopeless(error: BaseException) -> BaseException | None:
    """The error to show, if another attempt would only meet it again."""
    if isinstance(error, UserError) or getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
        return error
    if isinstance(error, torch.OutOfMemoryError):
        return UserError("The GPU ran out of memory. Lower train.batch_size or train.image_size.")
    return None
