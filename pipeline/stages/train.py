"""The train stage: for each model, find or start its run, train it to the end, and write what it made."""

import hashlib
import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout

from components.data.dataset import Dataset
from components.data.shards import open_shards
from components.data.split_file import read_split
from components.errors import UserError
from components.files import replacing, write_json
from components.hardware import best_device, usable_cores
from components.lighting import read_ranges
from components.training.checkpoints import Checkpoint, load_checkpoint
from components.training.job import check_determinism
from components.training.outputs import plot_history, write_history
from components.training.recipe import resolve_recipe, resolve_workers
from models.detector import Detector
from models.weights import TrainedModel, save_weights
from pipeline.params import Params
from pipeline.training.embedded_ray import embedded_ray
from pipeline.training.monitor import Monitor, in_background
from pipeline.training.recorder import Recorder
from pipeline.training.runs import Request, Run, open_run
from pipeline.training.worker import WorkOrder, work
from pipeline.workspace import Workspace, made_by

log = logging.getLogger(__name__)
Launch = Callable[[WorkOrder, int], None]


def _subsets(workspace: Workspace) -> tuple[Dataset, Dataset]:
    dataset, split = open_shards(made_by(workspace.shards, "download")), read_split(made_by(workspace.split, "split"))
    if {name for names in split.values() for name in names} != {sample.name for sample in dataset.samples}:
        raise UserError(f"{workspace.split} was made for other data. Run `dvc repro`, or `lowlight split` first.")
    for subset in ("train", "val"):
        if not any((~sample.crowd).any() for sample in dataset.select(split[subset]).samples):
            raise UserError(f"The {subset} split has no labelled objects. Add labelled images, or change data.split.")
    return dataset.select(split["train"]), dataset.select(split["val"])


def _request(workspace: Workspace, params: Params, name: str, train: Dataset, val: Dataset, gpus: int) -> Request:
    architecture, config, demo = params.architecture(name), params.train, train.name == "demo"
    if config.deterministic:
        check_determinism(architecture, on_gpu=gpus > 0)
    ranges = read_ranges(made_by(workspace.lighting_ranges, "augment"))
    recipe = resolve_recipe(config, architecture, ranges, seed=params.seed, demo=demo, gpus=gpus)
    data_hash = hashlib.sha256((train.fingerprint + val.fingerprint).encode()).hexdigest()
    follows_hardware = config.recipe == "fast" and config.batch_size == "auto" and not demo
    return Request(name, architecture, recipe, train.classes, data_hash, follows_hardware)


@contextmanager
def _launcher(params: Params, gpus: int, in_process: bool) -> Iterator[Launch]:
    """Ray starts when the first model needs it, and serves the rest too."""
    if in_process:
        yield lambda order, _: work(order, best_device())
        return
    with ExitStack() as stack:
        cpus = max(usable_cores(), params.train.workers if isinstance(params.train.workers, int) else gpus)
        start = cache(lambda: stack.enter_context(embedded_ray(cpus, gpus)))

        def launch(order: WorkOrder, workers: int) -> None:
            scratch = start()
            from pipeline.training.ray_train import fit

            # On the main thread Ray would take over Ctrl-C and exit with 0, which DVC reads as success.
            in_background(lambda: fit(order, workers, gpus > 0, scratch)).result()

        yield launch


@contextmanager
def _sole_driver(folder: Path, name: str) -> Iterator[None]:
    try:
        lock = FileLock(folder / f"{name}.lock").acquire(timeout=0)
    except Timeout:
        raise UserError(f"Another process is already training {name} in this workspace.") from None
    with lock:
        yield


def _settings(run: Run) -> dict[str, Any]:
    settings = asdict(run.recipe)
    return {"recipe": settings.pop("name"), **settings}


def _write_outputs(workspace: Workspace, run: Run, final: Checkpoint, train: Dataset, run_id: str) -> tuple[Path, ...]:
    request, progress, files = run.request, final.progress, workspace.model(run.request.model)
    detector = Detector(request.architecture, len(train.classes))
    detector.load_state_dict(final.part("kept"))
    with replacing(files.weights) as scratch:
        model = TrainedModel(request.model, detector, train.classes, train.category_ids, run.recipe.image_size)
        save_weights(scratch, model)
    write_history(files.history, progress.history)
    plot_history(files.curves, progress.history, f"{request.model} on {train.name}")
    summary = {"format_version": 1, "run_id": run_id, "identity": request.identity, "model": request.model}
    summary |= {"dataset": train.name, "data_hash": request.data_hash, "best_epoch": progress.best_epoch}
    write_json(files.run, summary | {"settings": _settings(run)})
    return files.weights, files.history, files.curves


def _finish(workspace: Workspace, params: Params, run: Run, train: Dataset, workers: int, launch: Launch) -> None:
    recipe, name = run.recipe, run.request.model
    checkpoint = load_checkpoint(run.store)
    history, finished = (checkpoint.progress.history, checkpoint.progress.finished) if checkpoint else ([], False)
    state = "already trained" if finished else f"resuming after epoch {len(history)}" if history else "from scratch"
    log.info(
        "%s: %s recipe, %d epochs, %d px, batch %d, learning rate %g, %d worker(s); run %s, %s",
        *(name, recipe.name, recipe.epochs, recipe.image_size, recipe.batch_size, recipe.learning_rate),
        *(workers, run.request.name, state),
    )
    extras = {"workers": workers, "data.split": params.data.split, "train_images": len(train.samples)}
    # MLflow takes seconds to import and to open, which Ray's own start can hide.
    connecting = in_background(lambda: Recorder(workspace, run, train.name, _settings(run) | extras))
    try:
        if not finished:
            paths = workspace.shards, workspace.split, workspace.state / "decoded"
            with Monitor(run, connecting, history, recipe.steps_per_epoch(len(train.samples))):
                launch(WorkOrder(run.request.architecture, recipe, params.train, *paths, run.store.address), workers)
            checkpoint = load_checkpoint(run.store)
        assert checkpoint is not None and checkpoint.progress.finished
        recorder = connecting.result()
        recorder.log_epochs(checkpoint.progress.history)
        recorder.finish(_write_outputs(workspace, run, checkpoint, train, recorder.run_id))
    except BaseException as error:
        if connecting.exception() is None:
            connecting.result().end_early("KILLED" if isinstance(error, KeyboardInterrupt) else "FAILED")
        if isinstance(error, KeyboardInterrupt):
            log.info("%s: stopped. The same command continues from the last finished epoch.", name)
        raise
    log.info("%s: wrote %s", name, workspace.model(name).weights.relative_to(workspace.root))


def run(
    workspace: Workspace,
    params: Params,
    name: str | None,
    *,
    in_process: bool = False,
    fresh: bool = False,
    resume: str | None = None,
) -> None:
    names, gpus, storage = params.model_names(name), torch.cuda.device_count(), workspace.state / "runs"
    if resume and fresh:
        raise UserError("--resume continues a run and --fresh starts over. Give one of them.")
    if resume and len(names) > 1:
        names = params.model_names(resume.rpartition("-")[0] or resume)
    wanted = params.train.workers
    if wanted != "auto" and wanted > 1 and in_process:
        raise UserError(f"--in-process trains with one worker, and train.workers is {wanted}.")
    if wanted != "auto" and wanted > gpus > 0:
        raise UserError(f"train.workers is {wanted}, and this machine has {gpus} GPU(s).")
    gpus = min(gpus, 1) if in_process else gpus
    train, val = _subsets(workspace)
    requests = [_request(workspace, params, name, train, val, gpus) for name in names]
    for request in requests:
        resolve_workers(wanted, request.recipe.batch_size, gpus)  # refused before any model trains
    with _launcher(params, gpus, in_process) as launch:
        for request in requests:
            with _sole_driver(workspace.state / "locks", request.model):
                opened = open_run(str(storage), request, fresh=fresh, resume=resume)
                _finish(
                    workspace, params, opened, train, resolve_workers(wanted, opened.recipe.batch_size, gpus), launch
                )
