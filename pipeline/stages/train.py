"""The train stage: for each model, find or start its run, train it to the end, and write what it made."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

import torch

from components.errors import UserError
from components.hardware import best_device, usable_cores
from components.lighting import read_ranges
from components.training.checkpoints import load_checkpoint
from components.training.recipe import resolve_workers
from pipeline.params import Params
from pipeline.training.embedded_ray import embedded_ray
from pipeline.training.monitor import Monitor, in_background
from pipeline.training.plans import Plan, check_inits, open_data, plan_training
from pipeline.training.recorder import Recorder
from pipeline.training.results import write_outputs
from pipeline.training.runs import Run, open_run, sole_driver, storage_of
from pipeline.training.worker import WorkOrder, work
from pipeline.workspace import Workspace, made_by

log = logging.getLogger(__name__)
Launch = Callable[[WorkOrder, int], None]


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
            in_background(lambda: fit(order, workers, gpus > 0, scratch, usable_cores())).result()

        yield launch


def _finish(workspace: Workspace, plan: Plan, run: Run, workers: int, launch: Launch) -> None:
    recipe, name, train = run.recipe, run.request.model, plan.data.train
    checkpoint = load_checkpoint(run.store)
    history, finished = (checkpoint.progress.history, checkpoint.progress.finished) if checkpoint else ([], False)
    origin = f"from {recipe.init or 'scratch'}"
    state = "already trained" if finished else f"resuming after epoch {len(history)}" if history else origin
    log.info(
        "%s: %s recipe, %d epochs, %d px, batch %d, learning rate %g, %d worker(s); run %s, %s",
        *(name, recipe.name, recipe.epochs, recipe.image_size, recipe.batch_size, recipe.learning_rate),
        *(workers, run.request.name, state),
    )
    # MLflow takes seconds to import and to open, which Ray's own start can hide.
    connecting = in_background(lambda: Recorder(workspace, run, plan.data, workers))
    try:
        if not finished:
            with Monitor(run, connecting, history, recipe.steps_per_epoch(len(train.samples))):
                launch(plan.order(workspace, run), workers)
            checkpoint = load_checkpoint(run.store)
        assert checkpoint is not None and checkpoint.progress.finished
        recorder = connecting.result()
        recorder.log_epochs(checkpoint.progress.history)
        recorder.finish(write_outputs(workspace.model(name), run, checkpoint, train, recorder.run_id))
    except BaseException as error:
        if connecting.exception() is None:
            connecting.result().end_early("FAILED" if isinstance(error, Exception) else "KILLED")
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
    names, gpus = params.model_names(name), torch.cuda.device_count()
    if resume and fresh:
        raise UserError("--resume continues a run and --fresh starts over. Give one of them.")
    if resume and len(names) > 1:
        names = params.model_names(resume.rpartition("-")[0] or resume)
    wanted = params.train.workers
    if wanted != "auto" and wanted > 1 and in_process:
        raise UserError(f"--in-process trains with one worker, and train.workers is {wanted}.")
    gpus = min(gpus, 1) if in_process else gpus
    data, ranges = open_data(workspace, params.data.split), read_ranges(made_by(workspace.lighting_ranges, "augment"))
    # Every model's settings are checked before any trains.
    plans = [
        plan_training(
            workspace, data, name, params.architecture(name), params.train, ranges, seed=params.seed, gpus=gpus
        )
        for name in names
    ]
    check_inits(plans)
    with _launcher(params, gpus, in_process) as launch:
        for plan in plans:
            with sole_driver(workspace, plan.request.model, f"training {plan.request.model}"):
                opened = open_run(storage_of(workspace), plan.request, fresh=fresh, resume=resume)
                _finish(workspace, plan, opened, resolve_workers(wanted, opened.recipe.batch_size, gpus), launch)
