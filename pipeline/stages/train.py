"""The train stage: for each model, find or start its run, train it to the end, and write what it made."""

import threading
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack

from components.data.cache import decode_dataset
from components.errors import UserError
from components.hardware import best_device
from components.lighting import read_ranges
from pipeline.params import Params
from pipeline.training.leases import sole_driver
from pipeline.training.monitor import in_background
from pipeline.training.plans import check_inits, open_data, plan_training
from pipeline.training.runs import open_run
from pipeline.training.site import Site, room
from pipeline.training.training import Training
from pipeline.training.worker import WorkOrder, work
from pipeline.workspace import Workspace, made_by


def _side_by_side(trainings: list[Training], site: Site) -> None:
    """As many at once as there is room for. One that fails does not stop the others."""
    widest = max(training.workers for training in trainings)
    at_once = max(1, room(site.nodes, site.seat(widest)) // widest)
    stopping = threading.Event()
    with site.running(widest) as live, ThreadPoolExecutor(at_once) as pool:
        from pipeline.training.ray_train import fit

        def launch(order: WorkOrder, workers: int) -> None:
            # Not on the main thread, where Ray would take over Ctrl-C and exit with 0, which DVC reads as success.
            fitting = in_background(lambda: fit(order, workers, site.seat(workers), live))
            while not wait([fitting], 0.1).done:
                if stopping.is_set():
                    raise KeyboardInterrupt
            fitting.result()

        outcomes = [pool.submit(training.finish, launch) for training in trainings]
        try:
            wait(outcomes)
        finally:
            stopping.set()
            pool.shutdown(cancel_futures=True)
    for outcome in outcomes:
        outcome.result()


def run(
    workspace: Workspace,
    site: Site,
    params: Params,
    names: tuple[str, ...],
    *,
    in_process: bool = False,
    fresh: bool = False,
    resume: str | None = None,
) -> None:
    if params.train.workers != "auto":
        if params.train.workers > 1 and in_process:
            raise UserError(f"--in-process trains with one worker, and train.workers is {params.train.workers}.")
        site.check_holds(params.train.workers)
    gpus = min(site.gpus, 1) if in_process else site.gpus
    data, ranges = open_data(workspace, params.data.split), read_ranges(made_by(workspace.lighting_ranges, "augment"))
    # Every model's settings are checked before any trains.
    plans = [
        plan_training(
            workspace, data, name, params.architecture(name), params.train, ranges, seed=params.seed, gpus=gpus
        )
        for name in names
    ]
    check_inits(plans)
    with ExitStack() as stack:
        # In one order everywhere, so that two jobs never wait for each other.
        for request in sorted((plan.request for plan in plans), key=lambda request: request.name):
            stack.enter_context(sole_driver(workspace, request.model, f"training {request.model}", request.name))
        trainings = []
        for plan in plans:
            opened = open_run(workspace.runs, plan.request, fresh=fresh, resume=resume)
            trainings.append(stack.enter_context(Training(workspace, plan, opened, gpus, site.wait_seconds)))
        if in_process or all(training.progress.finished for training in trainings):
            for training in trainings:
                training.finish(lambda order, _: work(order, best_device()))
        else:
            if not site.is_cluster:
                # While Ray starts, which leaves cores idle. The workers find it done, or meet the same error.
                size = trainings[0].run.recipe.image_size
                in_background(lambda: decode_dataset(data.train, size, workspace.decoded))
            _side_by_side(trainings, site)
