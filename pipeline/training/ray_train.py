"""Runs the training loop under Ray Train, which supplies the workers and their process group."""

import logging
import uuid
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Any

import ray.train
import torch
from ray.train.torch import TorchTrainer, get_device
from ray.train.v2.api.config import FailureConfig

from components.training.progress import EpochRecord
from components.training.store import RunStore
from components.training.workers import gathered, worker_rank
from pipeline.training.outages import when_storage_answers
from pipeline.training.process_group import ProcessGroup
from pipeline.training.runs import read_progress
from pipeline.training.seats import GROW_FILE, free_seats, note_seats, wait_for_seats, watching_for_more
from pipeline.training.site import Resources, Site
from pipeline.training.worker import AfterEpoch, StopEarly, WorkOrder, hopeless, work

_RESTARTS_WITHOUT_PROGRESS = 3
log = logging.getLogger(__name__)


def _report(record: EpochRecord) -> None:
    ray.train.report(asdict(record))


def _run_worker(config: dict[str, Any]) -> None:
    order, store = config["order"], RunStore(config["order"].store_address)

    def after_epoch(record: EpochRecord) -> None:
        config["after_epoch"](record)
        if config["may_grow"] and gathered(worker_rank() == 0 and store.read_json(GROW_FILE))[0]:
            raise StopEarly

    if worker_rank() == 0:
        note_seats(store)
    torch.set_num_threads(config["threads"])
    work(order, get_device(), after_epoch)


def trainer(
    function: Callable[[dict[str, Any]], None], config: dict[str, Any], workers: int, seat: Resources, site: Site
) -> TorchTrainer:
    # A new name each time: Ray resumes any run of the same name, and our own checkpoints decide that.
    name, on_gpu = uuid.uuid4().hex, "GPU" in seat
    meeting = f"{site.scratch}/{name}.meeting" if site.scratch else None
    return TorchTrainer(
        function,
        train_loop_config=config,
        torch_config=ProcessGroup(backend="nccl" if on_gpu else "gloo", file=meeting),
        scaling_config=ray.train.ScalingConfig(num_workers=workers, use_gpu=on_gpu, resources_per_worker=dict(seat)),
        run_config=ray.train.RunConfig(
            name=name,
            storage_path=site.bookkeeping,
            failure_config=FailureConfig(controller_failure_limit=0, max_preemption_failures=0),
        ),
    )


def _why(error: Exception) -> str:
    """Ray's account of a dead process is several lines of addresses and guesses."""
    if any(hasattr(cause, "health_check_failure") for cause in getattr(error, "worker_failures", {}).values()):
        return "Its process was killed, perhaps for lack of memory, or its node was lost."
    return f"{str(error).strip().splitlines()[-1]:.300}"


def fit(order: WorkOrder, wanted: int, seat: Resources, site: Site, after_epoch: AfterEpoch = _report) -> None:
    """Restarts are made here. Ray would retry a mistake in the settings, and choose counts that split no batch."""
    store, failures, epochs_done = RunStore(order.store_address), 0, -1
    counts = [count for count in range(1, wanted + 1) if order.recipe.batch_size % count == 0]
    config = {"order": order, "threads": max(1, int(seat["CPU"])), "after_epoch": after_epoch}
    previous, progress = wanted, partial(when_storage_answers, partial(read_progress, store), site.wait_seconds)
    when_storage_answers(partial(free_seats, store), site.wait_seconds)
    while True:
        workers = wait_for_seats(order.name, counts, seat, site.wait_seconds)
        if workers != previous:
            log.info("%s: going on with %d of %d workers, and the same batch", order.name, workers, wanted)
        previous = workers
        try:
            with watching_for_more(store, workers, counts, seat, site.wait_seconds) as more_fit:
                trainer(_run_worker, config | {"may_grow": workers < wanted}, workers, seat, site).fit()
            if not more_fit.is_set() or progress().finished:
                return
        except ray.train.TrainingFailedError as error:
            causes = getattr(error, "worker_failures", {}).values()
            if workers < wanted and any(isinstance(cause, torch.OutOfMemoryError) for cause in causes):
                counts = [count for count in counts if count > workers]  # the batch needs more GPUs than these
                continue
            for cause in filter(None, map(hopeless, causes)):
                raise cause from None
            before, epochs_done = epochs_done, len(progress().history)
            failures = 1 if epochs_done > before else failures + 1
            if failures > _RESTARTS_WITHOUT_PROGRESS:
                raise
            log.warning("%s: a worker failed; continuing from the last checkpoint. %s", order.name, _why(error))
