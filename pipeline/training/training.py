"""One model's run as the train stage drives it: from its checkpoint to its files and a closed MLflow run."""

import logging
from collections.abc import Callable
from concurrent.futures import wait
from typing import Self

from components.training.journal import STATUS_FILE
from components.training.recipe import resolve_workers
from pipeline import tracking
from pipeline.training.monitor import Monitor, in_background
from pipeline.training.outages import when_storage_answers
from pipeline.training.plans import Plan
from pipeline.training.recorder import Recorder
from pipeline.training.results import write_outputs
from pipeline.training.runs import Run, checked_checkpoint
from pipeline.training.worker import WorkOrder
from pipeline.workspace import Workspace

log = logging.getLogger(__name__)


class Training:
    def __init__(self, workspace: Workspace, plan: Plan, run: Run, gpus: int, wait_seconds: float) -> None:
        self.workspace, self.plan, self.run, self.wait_seconds = workspace, plan, run, wait_seconds
        checkpoint = checked_checkpoint(run.store)
        self.name, self.progress = run.request.model, checkpoint.progress
        self.final = checkpoint if self.progress.finished else None
        self.workers = resolve_workers(plan.config.workers, run.recipe.batch_size, gpus)
        self.connected: Recorder | None = None
        self.ended = False

    def __enter__(self) -> Self:
        recipe, done = self.run.recipe, len(self.progress.history)
        state = f"resuming after epoch {done}" if done else f"from {recipe.init or 'scratch'}"
        log.info(
            "%s: %s recipe, %d epochs, %d px, batch %d, learning rate %g, %d worker(s); run %s, %s",
            *(self.name, recipe.name, recipe.epochs, recipe.image_size, recipe.batch_size, recipe.learning_rate),
            *(self.workers, self.run.request.name, "already trained" if self.progress.finished else state),
        )
        # MLflow takes seconds to import and to open, which Ray's own start can hide.
        self.connecting = in_background(self._connect)
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._end_early(kind or Exception)

    def _connect(self) -> Recorder:
        self.connected = self.connected or Recorder(self.workspace, self.run, self.plan.data, self.workers)
        return self.connected

    def recorder(self) -> Recorder:
        """Tries again if MLflow could not be reached before."""
        wait([self.connecting])
        return self._connect()

    def _end_early(self, cause: type[BaseException]) -> None:
        if not self.ended:
            self.ended, interrupted = True, not issubclass(cause, Exception)
            wait([self.connecting])
            if self.connected:
                self.connected.end_early("KILLED" if interrupted else "FAILED")
            if interrupted:
                log.info(
                    "%s: stopped. The same command, without any --fresh, continues from the last epoch.", self.name
                )

    def _prepare(self) -> WorkOrder:
        self.run.store.remove(STATUS_FILE)  # an earlier attempt's
        return self.plan.order(self.workspace, self.run)

    def _deliver(self) -> None:
        final = self.final or when_storage_answers(lambda: checked_checkpoint(self.run.store), self.wait_seconds)
        files = self.workspace.model(self.name)
        assert final.progress.finished

        def record() -> None:
            recorder = self.recorder()
            recorder.log_epochs(final.progress.history)
            recorder.finish(write_outputs(files, self.run, final, self.plan.data.train, recorder.run_id))

        tracking.when_reachable(record, self.wait_seconds, f"{self.name} is trained, and is in its checkpoint")
        log.info("%s: wrote %s", self.name, files.weights.relative_to(self.workspace.root))

    def finish(self, launch: Callable[[WorkOrder, int], None]) -> None:
        try:
            if not self.progress.finished:
                steps = self.run.recipe.steps_per_epoch(len(self.plan.data.train.samples))
                order = when_storage_answers(self._prepare, self.wait_seconds)
                with Monitor(self.run, self.recorder, self.progress.history, steps):
                    launch(order, self.workers)
            self._deliver()
        except BaseException as error:
            self._end_early(type(error))
            raise
        self.ended = True
