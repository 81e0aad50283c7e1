"""The one training loop. It needs no cluster: a process group, if there is one, makes it data-parallel."""

import time
from collections.abc import Callable
from functools import cache

import torch

from components.data.cache import DecodedImages, decode_dataset
from components.data.dataset import Dataset
from components.errors import UserError
from components.evaluation.detections import Detections
from components.evaluation.inference import detect_images
from components.evaluation.scoring import mean_average_precision
from components.hardware import system_metrics
from components.training.batches import Batches, fits_on
from components.training.checkpoints import load_checkpoint
from components.training.job import TrainingJob, initial_detector, prepare_device
from components.training.journal import Journal
from components.training.learner import Learner
from components.training.plan import Planner
from components.training.progress import EpochRecord, Progress
from components.training.schedule import Schedule
from components.training.store import RunStore
from components.training.workers import gathered, worker_count, worker_rank
from models.detector import Detector
from models.fuse import fused

MOST_SKIPPED_IN_A_ROW = 20


def validate(detector: Detector, dataset: Dataset, decoded: DecodedImages, device: torch.device) -> tuple[float, float]:
    """mAP50 and mAP50-95. Each worker detects on its share, the first scores, and all get the same answer."""
    share = range(worker_rank(), len(dataset.samples), worker_count())
    parts = gathered(detect_images(fused(detector), dataset, decoded, device, positions=share))
    scores = mean_average_precision(dataset, Detections.concatenate(parts)) if worker_rank() == 0 else (0.0, 0.0)
    return gathered(scores)[0]


def _check_finite(learner: Learner, epoch: int, at_end: bool = False) -> None:
    skipped = int(learner.skipped_in_a_row)
    if skipped >= MOST_SKIPPED_IN_A_ROW or (at_end and not learner.updates):
        raise UserError(
            f"Training stopped in epoch {epoch + 1}: the gradient was not finite for {skipped} steps in a row. "
            f"The usual cause is a learning rate that is too high (train.learning_rate is "
            f"{learner.recipe.learning_rate:g})."
        )


def _train_epoch(learner: Learner, batches: Batches, schedule: Schedule, progress: Progress, journal: Journal) -> float:
    """Returns the last learning rate."""
    epoch, steps = len(progress.history), schedule.steps_per_epoch
    # Looking at the losses waits for the device, which costs a CPU nothing.
    look_every = 100 if learner.device.type == "cuda" else 1
    learner.loss_sums.zero_()
    pending = 0
    for position, (images, targets) in enumerate(batches.epoch(epoch, worker_rank(), worker_count())):
        step = epoch * steps + position
        learner.learn(images, targets)
        pending += 1
        if pending >= schedule.accumulation(step) or position == steps - 1:
            progress.updates, pending = progress.updates + 1, 0
            rates = schedule.rates(step, progress.updates)
            learner.update(rates)
        if position % look_every == 0:
            _check_finite(learner, epoch)
            if journal.is_due("training"):
                system = system_metrics(learner.device)
                journal.tell(activity="training", step=step + 1, losses=learner.mean_losses(), system=system)
    _check_finite(learner, epoch, at_end=epoch == learner.recipe.epochs - 1)
    learner.agree_on_statistics()
    return rates.weights


def train(job: TrainingJob, store: RunStore, after_epoch: Callable[[EpochRecord], None] = lambda _: None) -> None:
    """Continue from the store's newest checkpoint to the end. The last checkpoint holds the weights to ship."""
    recipe, image_count = job.recipe, len(job.train.samples)
    checkpoint = load_checkpoint(store)
    progress = checkpoint.progress if checkpoint else Progress()
    prepare_device(job)
    with Journal(store, writes=worker_rank() == 0) as journal:
        journal.tell(activity="decoding images")
        pixels = decode_dataset(job.train, recipe.image_size, job.cache_folder)
        # Decoded when first needed, so that the first step comes sooner.
        val_pixels = cache(lambda: decode_dataset(job.val, recipe.image_size, job.cache_folder))
        journal.tell(activity="fitting the enhancer" if recipe.enhancer_steps and not checkpoint else "preparing")
        compiled = job.compiles(recipe.epochs - len(progress.history), worker_count())
        learner = Learner(initial_detector(job, pixels, fit=not checkpoint), recipe, job.precision, compiled)
        planner, schedule = Planner(job.train, pixels, recipe), Schedule(recipe, image_count)
        batches = Batches(planner, pixels, job.device, resident=fits_on(job.device, pixels), compiled=compiled)
        if checkpoint:
            learner.restore(checkpoint.tensors)
        kept = checkpoint.part("kept") if checkpoint else {}

        while not progress.finished:
            started, epoch = time.perf_counter(), len(progress.history) + 1
            rate = _train_epoch(learner, batches, schedule, progress, journal)
            speed = schedule.steps_per_epoch * recipe.batch_size / (time.perf_counter() - started)
            scores: tuple[float | None, float | None] = (None, None)
            if recipe.validates_after(epoch):
                journal.tell(activity="validating", step=epoch * schedule.steps_per_epoch)
                scores = validate(learner.averaged, job.val, val_pixels(), job.device)
            box, label, distribution = learner.mean_losses().values()
            record = EpochRecord(epoch, box, label, distribution, rate, *scores, time.perf_counter() - started, speed)
            if progress.add(record) or recipe.keep == "last":
                kept = {name: tensor.clone() for name, tensor in learner.averaged.state_dict().items()}
            progress.finished = epoch == recipe.epochs or progress.epochs_without_gain() >= recipe.patience
            journal.save(progress, learner.state() | {f"kept/{name}": tensor for name, tensor in kept.items()})
            after_epoch(record)
