"""What each worker runs, under Ray or in this process."""

import errno
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import torch

from components.data.shards import open_shards
from components.errors import UserError
from components.training.config import TrainConfig
from components.training.job import TrainingJob
from components.training.loop import train
from components.training.progress import EpochRecord
from components.training.recipe import Recipe
from components.training.store import RunStore
from models.architecture import Architecture
from pipeline.workspace import DataFolders

AfterEpoch = Callable[[EpochRecord], None]


class StopEarly(Exception):
    """Raised by `after_epoch`, on every worker, to leave the run at that epoch's checkpoint."""


@dataclass(frozen=True)
class WorkOrder:
    """It travels to processes in other folders, and on other nodes."""

    name: str
    architecture: Architecture
    recipe: Recipe
    config: TrainConfig
    data: DataFolders | Callable[[], DataFolders]
    images: tuple[list[str], list[str]]  # to train on, and to validate on
    store_address: str
    init: str | None  # the starting weights' file in the store


def work(order: WorkOrder, device: torch.device, after_epoch: AfterEpoch = lambda _: None) -> None:
    folders, store = order.data() if callable(order.data) else order.data, RunStore(order.store_address)
    train_images, val_images = map(open_shards(folders.shards).select, order.images)
    with tempfile.TemporaryDirectory() as scratch, suppress(StopEarly):
        init = Path(scratch, order.init) if order.init else None
        if init:
            init.write_bytes(store.read(init.name))
        how = device, order.config.compile, order.config.deterministic, init
        job = TrainingJob(order.architecture, order.recipe, train_images, val_images, folders.decoded, *how)
        train(job, store, after_epoch)


def hopeless(error: BaseException) -> BaseException | None:
    """The error to show, if another attempt would only meet it again."""
    if isinstance(error, UserError) or getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
        return error
    if isinstance(error, torch.OutOfMemoryError):
        return UserError("The GPU ran out of memory. Lower train.batch_size or train.image_size.")
    return None
